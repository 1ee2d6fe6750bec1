/* A GLib daemon with a cache of 80 requests. It frees all that it has when its input ends. */
#include <glib.h>

static GMainLoop *loop;
static GHashTable *cache;
static GPtrArray *history;

G_GNUC_NO_INLINE static void planted(const char *text)
{
    g_ptr_array_add(history, g_strdup(text));
}

static gboolean serve(GIOChannel *input, G_GNUC_UNUSED GIOCondition condition,
                      G_GNUC_UNUSED gpointer data)
{
    g_autofree char *line = NULL;
    if (g_io_channel_read_line(input, &line, NULL, NULL, NULL) != G_IO_STATUS_NORMAL) {
        g_main_loop_quit(loop);
        return G_SOURCE_REMOVE;
    }
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    guint64 slot = g_ascii_strtoull(words[1], NULL, 10) % 80;
    g_hash_table_replace(cache, g_strdup_printf("%u", (guint)slot), g_ascii_strup(words[2], -1));
    if (g_str_equal(words[0], "leaks"))
        planted(words[2]);
    return G_SOURCE_CONTINUE;
}

int main(void)
{
    g_autoptr(GIOChannel) input = g_io_channel_unix_new(0);
    loop = g_main_loop_new(NULL, FALSE);
    cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    history = g_ptr_array_new_with_free_func(g_free);
    g_io_add_watch(input, G_IO_IN | G_IO_HUP, serve, NULL);
    g_main_loop_run(loop);
    g_ptr_array_unref(history);
    g_hash_table_unref(cache);
    g_main_loop_unref(loop);
    return 0;
}
