/* memgc-serve: reads the options of memgc serve, and runs the server until a signal ends it. */
#include "tools/commands/serve/serve_command.h"
#include "tools/commands/serve/server.h"
#include "tools/commands/view/view.h"
#include "tools/support/large_stack.h"
#include "tools/support/memory.h"

#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE_ARRAY_BYTES = 256 * 1024 };

struct settings {
    const char *listen;
    struct address address;
    struct filter *filter, *page_filter; /* they differ in their default sites */
    struct export_job page;
};

static volatile sig_atomic_t is_stopping;

static void stop(int signal_number)
{
    (void)signal_number;
    is_stopping = true;
}

static void parse_settings(struct cli_args *args, struct settings *settings)
{
    struct export_job *page = &settings->page;
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_LISTEN) {
            settings->listen = args->value;
        } else if (key == OPTION_ALLOW_HOST) {
            address_allow(&settings->address, args->value);
        } else {
            filter_parse_option(settings->filter, args);
            filter_parse_option(settings->page_filter, args);
            page->options =
                must_realloc(page->options, page->option_count + 1, sizeof *page->options);
            page->options[page->option_count++] =
                (struct export_option){args->option->name, args->value};
        }
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    filter_default_site(settings->filter, SITE_INNERMOST);
    filter_default_site(settings->page_filter, SITE_OWN);
    page->filter = settings->page_filter;
    page->paths = args->operands;
    page->path_count = args->operand_count;
}

/* Returns whether all are folders. A folder may get its first trace later, and an empty file its
 * first bytes. */
static bool check_operands(const struct cli_args *args)
{
    bool are_folders = true;
    for (int i = 0; i < args->operand_count; i++) {
        const char *path = args->operands[i];
        struct stat status;
        if (stat(path, &status) != 0 || access(path, R_OK) != 0)
            cli_fatal("cannot open %s: %m", path);
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            cli_fatal("%s: only a regular file or a folder can be followed", path);
        if (S_ISREG(status.st_mode) && status.st_size > 0 && !trace_is_at(path))
            cli_fatal("%s: it is not a memtrace or memgc trace", path);
        are_folders &= S_ISDIR(status.st_mode);
    }
    return are_folders;
}

static void serve(const struct settings *settings, struct run_follower *run)
{
    /* Left to itself, glibc comes to keep large arrays in its heap, where each replacement of a
     * trace would leave holes. */
    mallopt(M_MMAP_THRESHOLD, LARGE_ARRAY_BYTES);
    struct server *server = server_create(&settings->address, run, &settings->page);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    puts(settings->address.url);
    fflush(stdout);
    while (!is_stopping)
        server_step(server);
    server_destroy(server);
}

int serve_run(struct cli_args *args)
{
    struct settings settings = {
        .listen = SERVE_DEFAULT_ADDRESS, .filter = filter_create(), .page_filter = filter_create()};
    parse_settings(args, &settings);
    bool are_folders = check_operands(args);
    address_listen(&settings.address, settings.listen);
    if (!settings.address.is_loopback)
        cli_warning("%s is not a loopback address: whoever can reach it can read the traces' "
                    "function names, paths and labels, with no password",
                    settings.listen);

    struct run_follower *run =
        run_follower_open((const char *const *)args->operands, args->operand_count, are_folders,
                          settings.filter, &view_listener);
    if (run)
        serve(&settings, run);
    int status = run ? view_exit_status(run_follower_close(run)) : EXIT_FAILURE;
    address_free(&settings.address);
    filter_destroy(settings.filter);
    filter_destroy(settings.page_filter);
    free(settings.page.options);
    return status;
}

static int run_command_line(int argc, char **argv)
{
    struct cli_args args = {.command = &serve_command, .argc = argc, .argv = argv};
    cli_set_command(serve_command.name);
    return cli_finish(serve_run(&args));
}

int main(int argc, char **argv)
{
    return stack_run_with_room(run_command_line, argc, argv);
}
