/* Keeps blocks of libgc through each kind of root, and drops others. */
#include <gc.h>
#include <stdlib.h>
#include <sys/mman.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to lose memory is the point. */

#define NAMED __attribute__((noinline))

static void *volatile global, *volatile atomic, *volatile unscanned;

static NAMED void *keep(size_t bytes)
{
    void *volatile *head = NULL;
    for (int i = 0; i < 100; i++) {
        void *volatile *node = GC_malloc(bytes);
        *node = (void *)head;
        head = node;
    }
    return (void *)head;
}

static NAMED void lose(void *volatile *holder)
{
    for (int i = 0; i < 100; i++)
        holder[i] = GC_malloc(200);
}

int main(void)
{
    GC_INIT();
    GC_disable();
    global = keep(40);
    *(void *volatile *)GC_malloc_uncollectable(64) = keep(5000);
    void *volatile *own =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    GC_add_roots((void *)own, (void *)(own + 512));
    own[9] = keep(700);
    /* libgc looks in neither of these. */
    lose(atomic = GC_malloc_atomic(800));
    lose(unscanned = malloc(800));
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
