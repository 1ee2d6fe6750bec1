// Holds blocks in many ways. Each way has a site of its own, and paths.sh knows the path to it.
// NOLINTBEGIN(bugprone-macro-parentheses,misc-non-private-member-variables-in-classes)
#include <cstdlib>
#include <deque>
#include <forward_list>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

// The text keeps the compiler from merging the functions, and the call from being the last.
#define SITE(name)                                    \
    extern "C" __attribute__((noinline)) char *name() \
    {                                                 \
        void *block = calloc(1, 2000);                \
        __asm__ volatile("# " #name : : "r"(block));  \
        return static_cast<char *>(block);            \
    }

struct Account {
    long id;
    char *statement;
};

namespace shop
{
struct alignas(16) Wide {
    char *first, *second;
};

struct Shelf {
    std::vector<Account> accounts;
    struct {
        long count;
        char *note;
    } extra;
};
} // namespace shop

struct Handler {
    virtual ~Handler() = default;
    char *common = nullptr;
};

struct Listener {
    virtual void hear()
    {
    }
};

template <typename T> struct Typed : Handler, Listener {
    T *own = nullptr;
};

struct Upload : Handler {
    char *body = nullptr;
};

struct Link {
    Link *next;
    char *load;
};

struct Fork {
    Fork *left, *right;
    char *load;
};

struct Folder {
    std::map<int, std::unique_ptr<Folder>> folders;
    char *file = nullptr;
};

struct Cache {
    std::unordered_map<int, std::list<Account>::iterator> index;
    std::list<Account> order;
};

SITE(in_map);
SITE(in_set);
SITE(in_hash);
SITE(in_wide);
SITE(in_list);
SITE(in_forward);
SITE(in_deque);
SITE(in_nested);
SITE(in_unnamed);
SITE(in_shared);
SITE(in_optional);
SITE(in_derived);
SITE(in_base);
SITE(in_second_base);
SITE(behind_void);
SITE(in_links);
SITE(in_tree);
SITE(in_folders);
SITE(in_lru);
SITE(in_static);
SITE(in_tls);
SITE(in_local);
SITE(in_owned);
SITE(in_lambda);
SITE(in_new_array);

std::map<std::string, Account> accounts;
std::multiset<char *> texts;
std::unordered_map<int, std::unique_ptr<Account>> by_id;
std::unordered_map<int, shop::Wide> wides;
std::list<Account> queue;
std::forward_list<Account> chain;
std::deque<Account> backlog;
std::map<int, std::vector<shop::Shelf>> shelves;
std::shared_ptr<Account> shared;
std::optional<Account> maybe;
std::vector<std::unique_ptr<Handler>> handlers;
Listener *listener;
void *opaque;
Link *links;
Fork *tree;
Folder top;
Cache cache;
std::function<char *()> callback;
Account *row;
thread_local Account mine;

static Fork *grow(int depth)
{
    return depth ? new Fork{grow(depth - 1), grow(depth - 1), in_tree()} : nullptr;
}

static void fill_containers()
{
    for (int i = 0; i < 100; i++) {
        accounts[std::to_string(i)].statement = in_map();
        texts.insert(in_set());
        by_id[i].reset(new Account{i, in_hash()});
        wides[i].second = in_wide();
        queue.push_back({i, in_list()});
        chain.push_front({i, in_forward()});
        backlog.push_back({i, in_deque()});
        shelves[i % 7].push_back({{{i, in_nested()}}, {i, in_unnamed()}});
        cache.index[i] = cache.order.insert(cache.order.end(), {i, in_lru()});
    }
    shared = std::make_shared<Account>(Account{0, in_shared()});
    maybe = Account{0, in_optional()};
    callback = [text = in_lambda(), copy = std::string()] { return text; };
    row = new Account[50]();
    row[30].statement = in_new_array();
}

static void fill_classes()
{
    for (int i = 0; i < 3; i++) {
        auto upload = std::make_unique<Upload>();
        upload->body = in_derived();
        upload->common = in_base();
        handlers.push_back(std::move(upload));
    }
    auto *typed = new Typed<unsigned long>;
    typed->own = reinterpret_cast<unsigned long *>(in_second_base());
    listener = typed;
    auto *hidden = new Upload;
    hidden->body = behind_void();
    opaque = hidden;
}

static void fill_cycles()
{
    for (int i = 0; i < 500; i++)
        links = new Link{links, in_links()};
    tree = grow(6);
    Folder *folder = &top;
    for (int i = 0; i < 40; i++)
        folder = (folder->folders[0] = std::make_unique<Folder>()).get();
    folder->file = in_folders();
}

// A thread that has ended leaves no stray pointers on a stack that is searched.
static void fill()
{
    static Account kept;
    kept.statement = in_static();
    __asm__ volatile("" : : "r"(&kept) : "memory");
    fill_containers();
    fill_classes();
    fill_cycles();
}

static void work(std::promise<void> *ready)
{
    pthread_setname_np(pthread_self(), "worker");
    std::thread([target = &mine] { target->statement = in_tls(); }).join();
    ready->set_value();
    for (;;)
        pause();
}

int main()
{
    std::thread(fill).join();
    std::promise<void> ready;
    std::thread(work, &ready).detach();
    ready.get_future().wait();

    shop::Shelf shelf;
    auto *owned = new Upload;
    std::thread([&shelf, owned] {
        shelf.accounts.push_back({0, in_local()});
        owned->body = in_owned();
    }).join();
    close(creat("ready", 0666));
    pause();
    __asm__ volatile("" : : "r"(&shelf), "r"(owned) : "memory");
}
// NOLINTEND(bugprone-macro-parentheses,misc-non-private-member-variables-in-classes)
