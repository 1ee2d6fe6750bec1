#include "tools/attach/entry_patches.h"

#include "tools/attach/patch_plan.h"
#include "tools/target/stop_all_threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, MOST_FUNCTION_BYTES = 1024 * 1024 };

#define HAS_GONE REFUSE("give the pid of a running program", "it has ended, or executed a program")

struct entry_patches {
    struct modules *modules;
    uint64_t address; /* of the table */
    struct entry_table table;
    struct patch_plan plans[MOST_ENTRIES];
    bool has_trampolines; /* they are written */
};

/* Leaves the table empty if it cannot be read. */
static bool read_table(struct entry_patches *patches)
{
    struct entry_table *table = &patches->table;
    bool is_read = patches->address &&
                   proc_read(patches->modules->pid, patches->address, table, sizeof *table) &&
                   table->count <= MOST_ENTRIES;
    if (!is_read)
        table->count = 0;
    return is_read;
}

static struct entry_patches *open_table(pid_t pid)
{
    struct entry_patches *patches = must_alloc(1, sizeof *patches);
    patches->modules = modules_open(pid);
    if (patches->modules)
        patches->address = module_symbol(refusal_find_library(patches->modules), ENTRY_TABLE);
    return patches;
}

void entry_patches_free(struct entry_patches *patches)
{
    if (patches)
        modules_close(patches->modules);
    free(patches);
}

/* A uprobe may have taken the jump's first byte since. */
static bool holds_jump(const uint8_t *code, const struct entry_patch *patch)
{
    return (code[0] == patch->jump[0] || code[0] == BREAKPOINT) &&
           memcmp(code + 1, patch->jump + 1, ENTRY_JUMP_BYTES - 1) == 0;
}

/* Puts back in `code` what the jump has replaced, but for such a breakpoint. */
static void undo_jump(uint8_t *code, const struct entry_patch *patch)
{
    size_t kept = code[0] == BREAKPOINT;
    memcpy(code + kept, patch->replaced + kept, ENTRY_JUMP_BYTES - kept);
}

/* An entry that is patched already, for another memgc or by one that was killed, gets the same plan
 * again. */
static struct refusal plan_entry(pid_t pid, const struct entry *entry, struct patch_plan *plan)
{
    size_t bytes = patch_plan_code_bytes(entry->function);
    uint8_t *code = bytes <= MOST_FUNCTION_BYTES ? must_alloc(bytes + ENTRY_JUMP_BYTES, 1) : NULL;
    if (!code || !proc_read(pid, entry->function.start, code, bytes)) {
        free(code);
        return HAS_GONE;
    }
    uint64_t offset = entry->patch.address - entry->function.start;
    if (offset < bytes && holds_jump(code + offset, &entry->patch))
        undo_jump(code + offset, &entry->patch);
    const char *problem = patch_plan_make(entry, code, plan);
    free(code);
    if (!problem)
        return (struct refusal){0};
    return REFUSE(strstr(problem, "breakpoint") ? "end the tracer that has set it" : CURE_RESTART,
                  "its function %.*s %s", ENTRY_NAME_BYTES, entry->name, problem);
}

struct refusal entry_patches_plan(pid_t pid, struct entry_patches **out)
{
    struct entry_patches *patches = *out = open_table(pid);
    struct refusal refusal = read_table(patches) ? (struct refusal){0} : HAS_GONE;
    for (size_t i = 0; i < patches->table.count && !refusal.problem; i++)
        refusal = plan_entry(patches->modules->pid, &patches->table.rows[i], &patches->plans[i]);
    return refusal;
}

/* The only library but libc that has a malloc, or else libc. NULL if there are several. */
static struct module *likely_allocator(const struct modules *modules)
{
    struct module *found = modules->libc;
    for (struct module *it = modules->items; it < modules->items + modules->count; it++) {
        if (it == modules->libc || !it->code || !strstr(it->path, ".so") ||
            !module_symbol(it, "malloc"))
            continue;
        if (found != modules->libc)
            return NULL;
        found = it;
    }
    return found;
}

struct refusal entry_patches_foresee(const struct modules *modules)
{
    static const char *const names[] = {"malloc", "free", "calloc", "realloc"};
    /* With the library there, entries may be patched already, and nothing is left to load. */
    struct module *allocator = refusal_find_library(modules) ? NULL : likely_allocator(modules);
    struct refusal refusal = {0};
    for (size_t i = 0; allocator && i < LENGTH_OF(names) && !refusal.problem; i++) {
        struct span function = module_symbol_span(allocator, names[i]);
        struct entry entry = {.function = {function.start, function.end},
                              .trampoline = function.start};
        memcpy(entry.name, names[i], strlen(names[i]));
        if (function.start)
            refusal = plan_entry(modules->pid, &entry, &(struct patch_plan){0});
    }
    return refusal;
}

/* Has `change` work on the table as it is once every thread has stopped. */
static struct refusal while_stopped(struct entry_patches *patches,
                                    struct refusal (*change)(struct entry_patches *patches,
                                                             struct stopped_threads *threads))
{
    struct stopped_threads threads;
    char *problem = stop_all_threads_anywhere(patches->modules, &threads);
    if (problem) {
        bool is_there = read_table(patches);
        struct refusal refusal =
            is_there ? REFUSE("try again, or " CURE_RESTART, "%s", problem) : HAS_GONE;
        free(problem);
        return refusal;
    }
    struct refusal refusal = read_table(patches) ? change(patches, &threads) : HAS_GONE;
    threads_release(&threads);
    return refusal;
}

static struct refusal refuse_write(void)
{
    return errno == ESRCH ? HAS_GONE
                          : REFUSE(CURE_RESTART, "its code cannot be written: %s", strerror(errno));
}

/* Whether the function still begins as it did for the plan, or has the jump already. */
static bool is_as_planned(pid_t pid, const struct entry *entry, const struct entry_patch *patch)
{
    uint8_t first, code[ENTRY_JUMP_BYTES];
    return proc_read(pid, entry->function.start, &first, sizeof first) && first != BREAKPOINT &&
           proc_read(pid, patch->address, code, sizeof code) &&
           (memcmp(code, patch->replaced, sizeof code) == 0 || holds_jump(code, patch));
}

/* This shortens the stop, where the kernel allows it. The file stays with the program that it was
 * opened for, and the table shows that this is still the one that was planned for. */
static void write_trampolines_early(struct entry_patches *patches)
{
    int memory = proc_open(patches->modules->pid, "mem", O_WRONLY);
    if (memory < 0)
        return;
    uint32_t count = patches->table.count;
    bool is_written = read_table(patches) && patches->table.count == count;
    for (size_t i = 0; is_written && i < count; i++) {
        const struct patch_plan *plan = &patches->plans[i];
        off_t address = (off_t)patches->table.rows[i].trampoline;
        is_written = pwrite(memory, plan->trampoline, plan->trampoline_bytes, address) ==
                     (ssize_t)plan->trampoline_bytes;
    }
    patches->has_trampolines = is_written;
    close(memory);
}

/* Writes the trampoline if need be, and has the wrapper call the function through it. */
static bool write_trampoline(const struct entry_patches *patches, size_t index,
                             const struct stopped_thread *thread)
{
    struct entry entry = patches->table.rows[index];
    const struct patch_plan *plan = &patches->plans[index];
    entry.original = plan->original;
    entry.patch = plan->patch;
    uint64_t row = patches->address + offsetof(struct entry_table, rows) + index * sizeof entry;
    return (patches->has_trampolines ||
            code_write(thread, entry.trampoline, plan->trampoline, plan->trampoline_bytes)) &&
           proc_write(thread->id, row, &entry, sizeof entry) &&
           (!entry.pointer ||
            proc_write(thread->id, entry.pointer, &entry.original, sizeof entry.original));
}

static bool move_threads(const struct entry_patches *patches, struct stopped_threads *threads)
{
    struct code_move moves[MOST_ENTRIES * LENGTH_OF(patches->plans->moves)];
    size_t count = 0;
    for (size_t i = 0; i < patches->table.count; i++)
        for (size_t j = 0; j < patches->plans[i].move_count; j++)
            moves[count++] = patches->plans[i].moves[j];
    return code_move_threads(threads, &patches->modules->mappings, moves, count);
}

static struct refusal write_patches(struct entry_patches *patches, struct stopped_threads *threads)
{
    const struct stopped_thread *thread = threads->items;
    const struct entry_table *table = &patches->table;
    for (size_t i = 0; i < table->count; i++)
        if (!is_as_planned(thread->id, &table->rows[i], &patches->plans[i].patch))
            return REFUSE("end the tracer that did so", "its function %.*s was changed just now",
                          ENTRY_NAME_BYTES, table->rows[i].name);
    bool is_written = true;
    for (size_t i = 0; is_written && i < table->count; i++)
        is_written = write_trampoline(patches, i, thread);
    is_written = is_written && move_threads(patches, threads);
    for (size_t i = 0; is_written && i < table->count; i++) {
        const struct entry_patch *patch = &patches->plans[i].patch;
        is_written = code_write(thread, patch->address, patch->jump, sizeof patch->jump);
    }
    return is_written ? (struct refusal){0} : refuse_write();
}

struct refusal entry_patches_apply(struct entry_patches *patches)
{
    if (patches->table.count == 0)
        return (struct refusal){0};
    write_trampolines_early(patches);
    return while_stopped(patches, write_patches);
}

/* Fills in `code` with what is to be written back, if the entry has its jump. */
static bool find_jump(pid_t pid, const struct entry_patch *patch, uint8_t code[ENTRY_JUMP_BYTES])
{
    bool is_there = patch->address && proc_read(pid, patch->address, code, ENTRY_JUMP_BYTES) &&
                    holds_jump(code, patch);
    if (is_there)
        undo_jump(code, patch);
    return is_there;
}

/* No thread can be in the middle of a jump, so none needs to be moved. */
static struct refusal write_back(struct entry_patches *patches, struct stopped_threads *threads)
{
    const struct stopped_thread *thread = threads->items;
    for (size_t i = 0; !patches->table.is_wanted && i < patches->table.count; i++) {
        const struct entry_patch *patch = &patches->table.rows[i].patch;
        uint8_t code[ENTRY_JUMP_BYTES];
        if (find_jump(thread->id, patch, code) &&
            !code_write(thread, patch->address, code, sizeof code))
            return refuse_write();
    }
    return (struct refusal){0};
}

static enum patch_state state_of(struct entry_patches *patches)
{
    if (!read_table(patches) || patches->table.count == 0)
        return PATCHES_ABSENT;
    uint8_t code[ENTRY_JUMP_BYTES];
    for (size_t i = 0; i < patches->table.count; i++)
        if (find_jump(patches->modules->pid, &patches->table.rows[i].patch, code))
            return PATCHES_PRESENT;
    return patches->table.is_wanted ? PATCHES_AWAITED : PATCHES_ABSENT;
}

enum patch_state entry_patches_state(pid_t pid)
{
    struct entry_patches *patches = open_table(pid);
    enum patch_state state = state_of(patches);
    entry_patches_free(patches);
    return state;
}

struct refusal entry_patches_remove(pid_t pid)
{
    struct entry_patches *patches = open_table(pid);
    struct refusal refusal = state_of(patches) == PATCHES_PRESENT && !patches->table.is_wanted
                                 ? while_stopped(patches, write_back)
                                 : (struct refusal){0};
    entry_patches_free(patches);
    return refusal;
}
