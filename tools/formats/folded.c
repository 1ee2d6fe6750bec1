/* Folded stacks: a line such as "main;serve;parse 8000" for each distinct chain of functions.
 *
 * The output is far larger than the trace. So it comes from a walk of the tree that keeps the
 * present line in a buffer, and each name is copied once for its node, not once for each line.
 */
#include "tools/analysis/call_tree.h"
#include "tools/formats/format.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT_BUFFER_BYTES = 256 * 1024 };

/* The format has no escapes, so a semicolon is spelled as the other unsafe bytes are. */
static char *spell(const char *function)
{
    char *safe = text_escaped(*function ? function : "<unknown>");
    char *name = must_alloc(strlen(safe) + 1, strlen("\\x3b"));
    char *end = name;
    for (const char *c = safe; *c; c++) {
        if (*c == ';')
            end = stpcpy(end, "\\x3b");
        else
            *end++ = *c;
    }
    free(safe);
    return name;
}

static uint32_t intern_name(struct interner *names, const char *function)
{
    char *name = spell(function);
    uint32_t number = intern(names, name, strlen(name));
    free(name);
    return number;
}

static size_t frame_bytes(const struct frame *frame)
{
    (void)frame;
    return 0;
}

static size_t call_bytes(const struct frame *frame)
{
    char *name = spell(frame->function);
    size_t bytes = strlen(name) + 1;
    free(name);
    return bytes;
}

static size_t row_bytes(const struct row *row)
{
    (void)row;
    return strlen("18446744073709551615\n");
}

/* A label is the number of a name, and `amounts` is by call. */
static void print_tree(const struct call_tree *tree, const struct interner *names,
                       const double *amounts, FILE *out)
{
    const struct stack *calls = tree->calls.nodes;
    char *line = NULL; /* a semicolon and a name for each call down to the present one */
    size_t capacity = 0;
    size_t length = 0;
    double sum = 0;

    for (stack_id call = call_tree_first_child(tree, STACK_ROOT); call;) {
        const char *name = interned_key(names, calls[call].frame);
        GROW(line, capacity, length + strlen(name) + 2);
        line[length++] = ';';
        length = stpcpy(line + length, name) - line;
        if (amounts[call] > 0) {
            fwrite(line + 1, 1, length - 1, out);
            if (fprintf(out, " %" PRIu64 "\n", export_round(&sum, amounts[call])) < 0)
                break;
        }

        stack_id next = calls[call].first_child;
        for (; !next && call; call = calls[call].parent) {
            length = (char *)memrchr(line, ';', length) - line;
            next = tree->next_siblings[call];
        }
        call = next;
    }
    free(line);
}

void export_folded(struct export_job *job)
{
    static char buffer[OUTPUT_BUFFER_BYTES];
    if (!job->read(job))
        return;

    static const struct profile_format format = {frame_bytes, call_bytes, row_bytes, true};
    struct capped_profile capped = {.format = &format};
    const struct analysis *analysis = export_within_cap(job, &capped, 1U << job->by);
    struct interner names = {0};
    uint32_t *name_of = must_alloc(analysis->stacks.frame_count, sizeof *name_of);
    for (frame_id frame = 0; frame < analysis->stacks.frame_count; frame++)
        name_of[frame] = intern_name(&names, analysis->stacks.frames[frame].function);
    struct call_tree tree = {0};
    call_tree_of_stacks(&tree, &analysis->stacks, name_of, RECURSION_KEPT);
    double *amounts = must_alloc(tree.calls.node_count, sizeof *amounts);
    for (size_t i = 0; i < analysis->row_count; i++)
        amounts[tree.call_of[analysis->rows[i].stack]] += analysis->rows[i].weights[job->by].bytes;

    setvbuf(job->out, buffer, _IOFBF, sizeof buffer);
    print_tree(&tree, &names, amounts, job->out);
    free(amounts);
    call_tree_free(&tree);
    free(name_of);
    interner_free(&names);
    capped_profile_free(&capped);
}
