// Checks the unwinder in C++ code, and then in each plug-in that is named, one after the other.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/unwind/oracle.h"

namespace
{

void check(const char *where, size_t depth)
{
    if (depth < 2) {
        std::printf("disagreement in %s\n", where);
        std::exit(EXIT_FAILURE);
    }
}

struct CheckedOnExit {
    ~CheckedOnExit()
    {
        check("a destructor", agreed_depth());
    }
};

[[gnu::noinline]] void throw_from_depth(size_t depth)
{
    CheckedOnExit checked;
    if (depth == 0)
        throw std::runtime_error("expected");
    throw_from_depth(keep_frame(depth - 1));
}

void check_language()
{
    try {
        throw_from_depth(5);
    } catch (const std::runtime_error &) {
        check("a handler", agreed_depth());
    }
    std::vector<size_t> numbers(100);
    std::generate(numbers.begin(), numbers.end(), [n = 0]() mutable { return n++ * 37 % 101; });
    std::function<bool(size_t, size_t)> less = [](size_t a, size_t b) {
        check("a comparison", agreed_depth());
        return a < b;
    };
    std::stable_sort(numbers.begin(), numbers.end(), less);
}

// Prints where the plug-in was loaded.
void check_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void *entry = plugin ? dlsym(plugin, "plugin_call") : nullptr;
    check(path, entry ? reinterpret_cast<size_t (*)(size_t(*)())>(entry)(agreed_depth) : 0);
    std::printf("%p\n", entry);
    dlclose(plugin);
}

} // namespace

int main(int argc, char **argv)
{
    check_language();
    std::thread(check_language).join();
    std::for_each(argv + 1, argv + argc, check_plugin);
}
