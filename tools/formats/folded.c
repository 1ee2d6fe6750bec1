/* Folded stacks: a line such as "main;serve;parse 8000" for each distinct chain of functions.
 *
 * The output is far larger than the trace. So it comes from a walk of the tree that keeps the
 * present line in a buffer, and each name is copied once for its node, not once for each line.
 */
#include "tools/formats/export.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT_BUFFER_BYTES = 256 * 1024 };

/* The stacks again, with the lines of one function as one. A frame is the number of a name. */
struct tree {
    struct interner names;
    struct stacks calls;
    double *amounts;
    stack_id *next_siblings; /* from a call's first child through the rest, to STACK_ROOT */
};

/* The format has no escapes, so a semicolon is spelled as the other unsafe bytes are. */
static uint32_t intern_name(struct interner *names, const char *function)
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
    uint32_t number = intern(names, name, end - name);
    free(name);
    free(safe);
    return number;
}

static void link_siblings(struct tree *tree)
{
    const struct stack *calls = tree->calls.nodes;
    tree->next_siblings = must_alloc(tree->calls.node_count, sizeof *tree->next_siblings);
    for (stack_id call = STACK_ROOT + 1; call < tree->calls.node_count; call++) {
        stack_id first = calls[calls[call].parent].first_child;
        if (call != first) {
            tree->next_siblings[call] = tree->next_siblings[first];
            tree->next_siblings[first] = call;
        }
    }
}

static void build_tree(struct tree *tree, const struct analysis *analysis, enum measure by)
{
    const struct stacks *stacks = &analysis->stacks;
    uint32_t *name_of = must_alloc(stacks->frame_count, sizeof *name_of);
    for (frame_id frame = 0; frame < stacks->frame_count; frame++)
        name_of[frame] = intern_name(&tree->names, stacks->frames[frame].function);

    stack_id *call_of = must_alloc(stacks->node_count, sizeof *call_of);
    for (stack_id stack = STACK_ROOT + 1; stack < stacks->node_count; stack++) {
        const struct stack *node = &stacks->nodes[stack];
        call_of[stack] = stacks_push(&tree->calls, call_of[node->parent], name_of[node->frame]);
    }
    link_siblings(tree);

    tree->amounts = must_alloc(tree->calls.node_count, sizeof *tree->amounts);
    for (size_t i = 0; i < analysis->row_count; i++) {
        const struct row *row = &analysis->rows[i];
        tree->amounts[call_of[row->stack]] += row->weights[by].bytes;
    }
    free(call_of);
    free(name_of);
}

static void print_tree(const struct tree *tree, FILE *out)
{
    const struct stack *calls = tree->calls.nodes;
    char *line = NULL; /* a semicolon and a name for each call down to the present one */
    size_t capacity = 0;
    size_t length = 0;
    double sum = 0;

    for (stack_id call = calls ? calls[STACK_ROOT].first_child : STACK_ROOT; call;) {
        const char *name = interned_key(&tree->names, calls[call].frame);
        line = must_grow(line, &capacity, length + strlen(name) + 2, 1);
        line[length++] = ';';
        length = stpcpy(line + length, name) - line;
        if (tree->amounts[call] > 0) {
            fwrite(line + 1, 1, length - 1, out);
            if (fprintf(out, " %" PRIu64 "\n", export_round(&sum, tree->amounts[call])) < 0)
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
    if (!export_read(job))
        return;

    struct tree tree = {0};
    build_tree(&tree, job->analysis, job->by);
    setvbuf(job->out, buffer, _IOFBF, sizeof buffer);
    print_tree(&tree, job->out);

    interner_free(&tree.names);
    stacks_free(&tree.calls);
    free(tree.amounts);
    free(tree.next_siblings);
}
