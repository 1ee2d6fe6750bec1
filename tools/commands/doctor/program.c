/* What a program's file says about the ways in which it can be watched. It is read, not run. */
#include "tools/commands/doctor/checks.h"

#include "tools/attach/preload.h"
#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* jemalloc 5, gperftools' tcmalloc or mimalloc 2. A version shows only when its heap is read. */
static bool has_walker(const struct binary *binary)
{
    return binary_defines(binary, ".dynsym", "mallctl") ||
           binary_defines(binary, ".dynsym", "tc_malloc") ||
           (binary_defines(binary, ".dynsym", "mi_malloc") &&
            strstr(basename(binary->path), ".so.2") != NULL);
}

static void read_file(const struct binary *binary, void *context)
{
    struct program *program = context;
    if (program->probes_in == NULL && gc_probes_present(binary))
        program->probes_in = must_strdup(binary->path);
    program->uses_libmemgc |= binary_names(binary, ".dynstr", "memgc_heap_create") ||
                              binary_names(binary, ".strtab", "memgc_heap_create");
    bool is_program = strcmp(binary->path, program->path) == 0;
    program->unseen_heaps |= heap_signs_find(binary, is_program);
    if (!is_program && program->other_malloc == NULL && !has_walker(binary) &&
        binary_defines(binary, ".dynsym", "malloc") &&
        !binary_defines(binary, ".dynsym", "gnu_get_libc_version"))
        program->other_malloc = must_strdup(basename(binary->path));
}

static bool is_set_here(const char *setting, void *context)
{
    (void)context;
    for (char **entry = environ; *entry != NULL; entry++) {
        if (strcmp(*entry, setting) == 0)
            return true;
    }
    return false;
}

void program_read(struct program *program, const char *name)
{
    char *path = executable_find(name);
    struct binary binary;
    const char *problem = binary_open(&binary, path);
    if (problem != NULL)
        cli_fatal("%s: %s", path, problem);
    if (binary.header.e_type != ET_EXEC && binary.header.e_type != ET_DYN)
        cli_fatal("%s: not an executable", path);
    free(path);

    *program = (struct program){
        .path = must_strdup(binary.path),
        .obstacle = executable_obstacle(binary.path),
    };
    read_file(&binary, program);
    if (!executable_is_foreign(&binary) && program->obstacle != OBSTACLE_MUSL)
        libraries_visit(&binary, read_file, program);
    program->unseen_heaps = heap_set_in_use(program->unseen_heaps, is_set_here, NULL);
    binary_close(&binary);
}

void program_free(struct program *program)
{
    free(program->path);
    free(program->probes_in);
    free(program->other_malloc);
}

void heaps_check(heap_set unseen, struct diagnosis *diagnosis)
{
    for (const struct unseen_heap *heap; (heap = heap_set_take(&unseen)) != NULL;) {
        char *problem = must_format("memgc cannot see into %s", heap->name);
        diagnosis_limit(diagnosis, problem, "%s", heap->advice);
        free(problem);
    }
}

void program_check_recording(const struct program *program, struct diagnosis *diagnosis)
{
    if (program->obstacle == OBSTACLE_NONE) {
        heaps_check(program->unseen_heaps, diagnosis);
        return;
    }
    char *problem = must_format("the program %s", obstacle_problem(program->obstacle));
    diagnosis_block(diagnosis, problem, "%s", obstacle_cure(program->obstacle));
    free(problem);
}

void program_check_snapshots(const struct program *program, struct diagnosis *diagnosis)
{
    program_check_recording(program, diagnosis);
    if (program->other_malloc == NULL || program->uses_libmemgc)
        return;
    char *problem = must_format("its malloc is that of %s, whose heap cannot be searched",
                                program->other_malloc);
    diagnosis_block(diagnosis, problem,
                    "build it with the system's malloc; 'memgc report' finds its leaks as it is");
    free(problem);
}

void program_check_probes(const struct program *program, struct diagnosis *diagnosis)
{
    static const char problem[] = "the program has none of memgc's probes";
    bool is_hopeless = program->obstacle == OBSTACLE_PROCESSOR || program->obstacle == OBSTACLE_GO;
    if (is_hopeless || program->obstacle == OBSTACLE_NONE)
        program_check_recording(program, diagnosis);
    if (is_hopeless || program->probes_in != NULL)
        return;

    char *preload = preload_find();
    if (program->uses_libmemgc)
        diagnosis_block(diagnosis, "the program's libmemgc was built without probes",
                        "build memgc with ./configure --enable-sdt");
    else if (program->obstacle != OBSTACLE_NONE)
        diagnosis_block(diagnosis, problem,
                        "none can be preloaded either: use a plain, dynamic build for glibc");
    else if (preload == NULL || !binary_passes(preload, gc_probes_present))
        diagnosis_block(diagnosis, problem,
                        "install a memgc built with --enable-sdt, to preload them");
    else
        diagnosis_block(diagnosis, problem,
                        "use memgc bpftrace or memgc stap, which bring them; or preload them\n"
                        "yourself (and set this for stap itself):\n"
                        "LD_PRELOAD=%s",
                        preload);
    free(preload);
}
