/* Holds memory in GLib's containers, whose slices share pages. holders.sh knows the figures. */
#include <glib.h>
#include <unistd.h>

enum { COUNT = 1000, BODY_BYTES = 1000 };

struct Server {
    GHashTable *sessions, *cache;
    GList *list;
    GQueue *queue;
    GTree *tree;
    GPtrArray *array;
    GSequence *sequence;
} * server;

static int compare(const void *a, const void *b)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static void *fill(void *unused)
{
    server = g_new(struct Server, 1);
    *server = (struct Server){.sessions = g_hash_table_new(NULL, NULL),
                              .cache = g_hash_table_new(NULL, NULL),
                              .queue = g_queue_new(),
                              .tree = g_tree_new(compare),
                              .array = g_ptr_array_new(),
                              .sequence = g_sequence_new(NULL)};
    for (int i = 1; i <= COUNT; i++) {
        g_hash_table_insert(server->sessions, GINT_TO_POINTER(i), g_malloc0(BODY_BYTES));
        g_hash_table_insert(server->cache, GINT_TO_POINTER(i), g_malloc0(BODY_BYTES));
        server->list = g_list_prepend(server->list, g_malloc0(BODY_BYTES));
        g_queue_push_tail(server->queue, g_malloc0(BODY_BYTES));
        g_tree_insert(server->tree, GINT_TO_POINTER(i), g_malloc0(BODY_BYTES));
        g_ptr_array_add(server->array, g_malloc0(BODY_BYTES));
        g_sequence_append(server->sequence, g_malloc0(BODY_BYTES));
    }
    return unused;
}

int main(void)
{
    g_thread_join(g_thread_new("fill", fill, NULL));
    g_file_set_contents("ready", "", 0, NULL);
    pause();
}
