/* Holds blocks as C programs do. Each way has a site of its own, and paths.sh knows the path to it.
 * With LIBRARY defined, this is the part that is opened late. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

/* The text keeps the compiler from merging the functions, and the call from being the last. */
#define SITE(name, bytes)                            \
    __attribute__((noinline)) void *name(void);      \
    void *name(void)                                 \
    {                                                \
        void *block = calloc(1, bytes);              \
        __asm__ volatile("# " #name : : "r"(block)); \
        return block;                                \
    }

#ifdef LIBRARY

SITE(in_library, 2000)
SITE(in_late_tls, 2000)

void *pool;
_Thread_local struct scratch {
    long used;
    void *bytes;
} scratch;

void fill_library(void);
void fill_library(void)
{
    pool = in_library();
    scratch.bytes = in_late_tls();
}

#else

struct session {
    struct session *next;
    char *buffer;
    long padding[4];
};

typedef struct {
    size_t count;
    struct slot {
        long key;
        char *value;
    } slots[];
} table_t;

struct header {
    long count;
    char *name;
};

struct extended {
    struct header header;
    long more;
    char *secret;
};

struct tagged {
    int tag;
    union {
        double number;
        char *text;
    };
};

SITE(log_in, sizeof(struct session))
SITE(in_session, 2000)
SITE(in_flexible, 2000)
SITE(in_array, 2000)
SITE(in_extension, 2000)
SITE(in_union, 2000)
SITE(in_integer, 2000)

struct session *sessions[64];
table_t *table;
struct slot *slots;
struct header *object;
struct tagged tagged;
uintptr_t disguised;

static void *fill(void *unused)
{
    for (int i = 0; i < 64 * 20; i++) {
        struct session *session = log_in();
        *session = (struct session){.next = sessions[i % 64], .buffer = in_session()};
        sessions[i % 64] = session;
    }
    table = calloc(1, sizeof *table + 10 * sizeof *slots);
    table->slots[7].value = in_flexible();
    slots = calloc(10, sizeof *slots);
    slots[7].value = in_array();
    struct extended *extended = calloc(1, sizeof *extended);
    extended->secret = in_extension();
    object = &extended->header;
    tagged.text = in_union();
    disguised = (uintptr_t)in_integer();
    return unused;
}

int main(void)
{
    pthread_t thread; /* which leaves no stray pointers once it has ended */
    pthread_create(&thread, NULL, fill, NULL);
    pthread_join(thread, NULL);
    void *library = dlopen("./libplain.so", RTLD_NOW);
    if (library)
        ((void (*)(void))dlsym(library, "fill_library"))();
    return 0;
}

#endif
