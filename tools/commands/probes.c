/* memgc probes: lists probes in the words of `stap -L`, with what that leaves out in a comment. */
#include "tools/commands/cli/command.h"
#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/support/message.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <string.h>

enum { OPTION_NO_LIBRARIES = OPTION_LONG };

struct listing {
    bool verbose;
    size_t sites;
    bool damaged;
};

/* Prints text as a string literal of stap's language. */
static void print_quoted(const char *text)
{
    char *safe = text_escaped(text);
    putchar('"');
    for (const char *at = safe; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
    }
    putchar('"');
    free(safe);
}

static void print_probe(const char *path, const struct probe_site *site)
{
    fputs("process(", stdout);
    print_quoted(path);
    fputs(").mark(", stdout);
    print_quoted(site->name);
    putchar(')');
    for (int i = 1, count = probe_argument_count(site); i <= count; i++)
        printf(" $arg%d:long", i);
    printf(" %s# provider ", text_style(STYLE_DIM));
    text_print(stdout, site->provider);
    if (site->semaphore)
        printf(", semaphore 0x%" PRIx64, site->semaphore);
    printf("%s\n", text_style(STYLE_PLAIN));
}

static void print_site(const struct probe_site *site)
{
    printf("    0x%" PRIx64 "%s", site->address, *site->arguments ? " " : "");
    text_print(stdout, site->arguments);
    putchar('\n');
}

static bool same_probe(const struct probe_site *a, const struct probe_site *b)
{
    return strcmp(a->provider, b->provider) == 0 && strcmp(a->name, b->name) == 0;
}

static void list_file(const struct binary *binary, void *context)
{
    struct listing *listing = context;
    struct probe_sites found = probes_read(binary);
    for (size_t i = 0; i < found.count; i++) {
        const struct probe_site *site = &found.sites[i];
        if (i == 0 || !same_probe(site - 1, site))
            print_probe(binary->path, site);
        if (listing->verbose)
            print_site(site);
    }
    if (found.damaged)
        cli_error("%s: some probe notes are damaged, and are left out", binary->path);
    listing->sites += found.count;
    listing->damaged |= found.damaged;
    free(found.sites);
}

static int run(struct cli_args *args)
{
    struct listing listing = {0};
    bool libraries = true;
    for (int key; (key = cli_next_option(args));) {
        if (key == 'v')
            listing.verbose = true;
        else
            libraries = false;
    }
    cli_expect_operands(args, 1, 1, "ELF file");

    const char *path = args->operands[0];
    struct binary binary;
    const char *problem = binary_open(&binary, path);
    if (problem)
        cli_fatal("%s: %s", path, problem);
    list_file(&binary, &listing);
    if (libraries)
        libraries_visit(&binary, list_file, &listing);
    binary_close(&binary);

    if (listing.sites == 0 && !listing.damaged)
        cli_note("%s has no probes; 'memgc mark' adds one to each function", path);
    return listing.damaged ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct cli_option options[] = {
    {"verbose", 'v', NULL, "add each probe's addresses, and where its arguments are"},
    {"no-libraries", OPTION_NO_LIBRARIES, NULL, "leave out the libraries that the file links"},
    {0},
};

const struct command probes_command = {
    .name = "probes",
    .summary = "list the probes of a program and of its libraries",
    .usage = "[OPTION]... ELF",
    .description = "Prints each USDT probe as 'stap -L' does, followed by its provider and its "
                   "semaphore. It runs nothing, and needs no stap, kernel headers or root.",
    .examples = "memgc probes ./app\n",
    .options = options,
    .run = run,
};
