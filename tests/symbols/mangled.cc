// Prints the offsets of calls in functions with C++ names.
#include <string>

#include "tests/symbols/here.h"

namespace shop
{
namespace
{
struct Till {
    [[gnu::always_inline]] static inline void ring()
    {
        print_call_site();
    }
};
} // namespace

struct Basket {
    [[gnu::noinline]] static void add(const std::string &item);
};

void Basket::add(const std::string &item)
{
    Till::ring();
    []() __attribute__((always_inline))
    {
        print_call_site();
    }
    ();
    std::fflush(item.empty() ? stderr : stdout);
}

template <typename Left, typename Right> struct Pair {
};

// The name of Tree<N>::type doubles in length with N, though its mangled name hardly grows.
template <int N, typename Leaf> struct Tree {
    using type = Pair<typename Tree<N - 1, Leaf>::type, typename Tree<N - 1, Leaf>::type>;
};

template <typename Leaf> struct Tree<0, Leaf> {
    using type = Leaf;
};

template <typename T, int Tag> [[gnu::noinline]] void huge()
{
    print_call_site();
    std::printf("%.*s", Tag, ""); // keeps the instances from being merged
}
} // namespace shop

int main()
{
    shop::Basket::add("apple");
    shop::huge<shop::Tree<10, int>::type, 1>();
    shop::huge<shop::Tree<10, long>::type, 2>();
}
