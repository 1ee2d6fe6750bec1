/* Keeps slices of three sizes, each with a body, and with an argument loses as many between them.
 * holders.sh knows the figures. */
#include <glib.h>
#include <unistd.h>

enum { COUNT = 3000, BODY_BYTES = 1000 };

void *volatile kept[COUNT];

static void *new_slice(int number)
{
    static const size_t sizes[] = {32, 48, 112};
    size_t bytes = sizes[number % G_N_ELEMENTS(sizes)];
    void *volatile *slice = g_slice_alloc0(bytes);
    slice[bytes / sizeof *slice - 2] = g_malloc0(BODY_BYTES);
    return (void *)slice;
}

static void *fill(void *loses)
{
    for (int i = 0; i < COUNT; i++) {
        kept[i] = new_slice(i);
        if (loses)
            new_slice(i);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    g_thread_join(g_thread_new("fill", fill, count > 1 ? arguments : NULL));
    g_file_set_contents("ready", "", 0, NULL);
    pause();
}
