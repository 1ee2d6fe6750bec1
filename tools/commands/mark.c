/* memgc mark: chooses the functions, and writes a copy of the file with a probe in each. */
#include "tools/commands/cli/command.h"
#include "tools/elf/functions.h"
#include "tools/elf/probe_notes.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/output.h"

#include <sys/stat.h>

enum { OPTION_ONLY = OPTION_LONG };

/* The choices of --only. */
static const struct language *const marked[] = {&ocaml_language, &c_language};

struct mark_pattern {
    const char *text;
    bool matched;
};

struct mark_request {
    const char *input;
    const char *output;
    const struct language *only; /* NULL for both */
    struct mark_pattern *patterns;
    size_t pattern_count;
};

struct marks {
    struct probe_site *sites;
    size_t count;
    size_t ocaml_count;
    size_t already_there;
};

static struct mark_request read_request(struct cli_args *args)
{
    struct mark_request request = {.patterns = must_alloc(args->argc, sizeof *request.patterns)};
    for (int key; (key = cli_next_option(args));) {
        if (key == 'o')
            request.output = args->value;
        else if (key == 'm')
            request.patterns[request.pattern_count++].text = args->value;
        else
            request.only = marked[args->choice];
    }
    cli_expect_operands(args, 1, 1, "ELF file");
    request.input = args->operands[0];

    struct stat status;
    if (!request.output)
        cli_usage_error("name the copy with -o OUT");
    if (output_is_input(request.output, request.input))
        cli_usage_error("%s is the input; give the copy another name", request.output);
    if (output_is_standard(request.output) ||
        (stat(request.output, &status) == 0 && !S_ISREG(status.st_mode)))
        cli_usage_error("the copy must be a regular file, which '%s' is not", request.output);
    return request;
}

static const char *why_unfit(const struct binary *binary, const struct stat *status)
{
    const GElf_Ehdr *header = &binary->header;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return "is not an executable or a shared library";
    if (header->e_machine != EM_X86_64 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return "is not for x86-64, and marks can be added to no other code";
    if (binary_extent(binary) < (uint64_t)status->st_size)
        return "has data after its ELF contents, such as bytecode, which a copy could not find";
    return NULL;
}

static bool is_wanted(struct mark_request *request, const struct function *function)
{
    if (request->only && request->only != function->language)
        return false;
    bool wanted = request->pattern_count == 0;
    for (size_t i = 0; i < request->pattern_count; i++)
        if (function_matches(function, request->patterns[i].text))
            wanted = request->patterns[i].matched = true;
    return wanted;
}

static struct marks choose_marks(struct mark_request *request, const struct binary *binary)
{
    struct probe_sites old = probes_read(binary);
    if (old.damaged)
        cli_fatal("%s: its probe notes are damaged", request->input);
    struct function *functions;
    size_t count = functions_read(binary, &functions);

    struct marks marks = {.sites = must_alloc(count, sizeof *marks.sites)};
    for (size_t i = 0; i < count; i++) {
        const struct function *function = &functions[i];
        if (!is_wanted(request, function))
            continue;
        struct probe_site site = {
            .provider = function->language->marks.provider,
            .name = function->symbol,
            .arguments = function->language->marks.arguments,
            .address = function->mark_address,
        };
        if (old.count > 0 &&
            bsearch(&site, old.sites, old.count, sizeof site, probe_site_compare)) {
            marks.already_there++;
        } else {
            marks.sites[marks.count++] = site;
            marks.ocaml_count += function->language == &ocaml_language;
        }
    }
    free(functions);
    free(old.sites);
    return marks;
}

/* A pattern that matches nothing is an error, or the silence would look like a function that is
 * never called. */
static void require_matches(const struct mark_request *request, const struct marks *marks)
{
    const char *kind = request->only ? request->only->name : "OCaml or C";
    for (size_t i = 0; i < request->pattern_count; i++)
        if (!request->patterns[i].matched)
            cli_fatal("%s: no %s function matches '%s'; a pattern must match a whole name",
                      request->input, kind, request->patterns[i].text);
    if (marks->count + marks->already_there == 0)
        cli_fatal("%s: its symbols name no %s function; it may have been stripped", request->input,
                  kind);
}

static bool write_copy(const char *path, mode_t mode, const struct binary *input,
                       const struct marks *marks)
{
    struct output output;
    if (!output_open(&output, path, mode))
        return false;
    const char *problem =
        marked_copy_write(input, marks->sites, marks->count, fileno(output.stream));
    if (!problem)
        return output_commit(&output);
    cli_error("cannot write %s: %s", path, problem);
    output_discard(&output);
    return false;
}

static int run(struct cli_args *args)
{
    struct mark_request request = read_request(args);
    struct binary binary;
    struct stat status = {0};
    const char *problem = binary_open(&binary, request.input);
    if (!problem && fstat(binary.fd, &status) == 0)
        problem = why_unfit(&binary, &status);
    if (problem)
        cli_fatal("%s: %s", request.input, problem);

    struct marks marks = choose_marks(&request, &binary);
    require_matches(&request, &marks);
    bool written = write_copy(request.output, status.st_mode & ACCESSPERMS, &binary, &marks);
    if (written)
        cli_note("wrote %s with new marks: %zu camlfun, %zu cfun (%zu were there already)",
                 request.output, marks.ocaml_count, marks.count - marks.ocaml_count,
                 marks.already_there);
    if (written && (status.st_mode & (S_ISUID | S_ISGID)))
        cli_warning("%s is setuid or setgid, and the copy is not", request.input);

    free(marks.sites);
    free(request.patterns);
    binary_close(&binary);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "write the copy here"},
    {"match", 'm', "PATTERN",
     "mark only the functions that a shell pattern matches; may be repeated"},
    {"only", OPTION_ONLY, "ocaml|c", "mark the functions of one language"},
    {0},
};

const struct command mark_command = {
    .name = "mark",
    .summary = "copy a program, adding a probe to each function",
    .usage = "[OPTION]... -o OUT ELF",
    .description = "Each mark is named for its function's symbol, under the provider camlfun for "
                   "OCaml and cfun for the rest. No code is changed, so the copy runs as the "
                   "original does until a tracer attaches.",
    .examples = "memgc mark -o app.marked ./app\n"
                "# One OCaml module, by its name in the source\n"
                "memgc mark --match 'Parser.*' -o app.marked ./app\n",
    .options = options,
    .run = run,
};
