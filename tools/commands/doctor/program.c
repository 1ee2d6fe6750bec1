/* What a program's file says about the ways in which it can be watched. It is read, not run. */
#include "tools/commands/doctor/checks.h"

#include "tools/attach/preload.h"
#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <stdlib.h>

static void read_file(const struct binary *binary, void *context)
{
    struct program *program = context;
    if (program->probes_in == NULL && gc_probes_present(binary))
        program->probes_in = must_strdup(binary->path);
    program->uses_libmemgc |= binary_names(binary, ".dynstr", "memgc_heap_create") ||
                              binary_names(binary, ".strtab", "memgc_heap_create");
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
    binary_close(&binary);
}

void program_free(struct program *program)
{
    free(program->path);
    free(program->probes_in);
}

void program_check_recording(const struct program *program, struct diagnosis *diagnosis)
{
    if (program->obstacle == OBSTACLE_NONE)
        return;
    char *problem = must_format("the program %s", obstacle_problem(program->obstacle));
    diagnosis_block(diagnosis, problem, "%s", obstacle_cure(program->obstacle));
    free(problem);
}

void program_check_probes(const struct program *program, struct diagnosis *diagnosis)
{
    static const char problem[] = "the program has none of memgc's probes";
    if (program->obstacle == OBSTACLE_PROCESSOR)
        program_check_recording(program, diagnosis);
    if (program->obstacle == OBSTACLE_PROCESSOR || program->probes_in != NULL)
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
