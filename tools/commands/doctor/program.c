/* What a program's file says about the ways in which it can be watched. It is read, not run. */
#include "tools/commands/doctor/checks.h"

#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/recorder/job.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <string.h>

static bool names_symbol(Elf *elf, const char *section_name, const char *symbol)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_next_section(elf, NULL, section_name, &header);
    const Elf_Data *data = section != NULL ? elf_getdata(section, NULL) : NULL;
    return data != NULL && data->d_buf != NULL &&
           memmem(data->d_buf, data->d_size, symbol, strlen(symbol) + 1) != NULL;
}

static void read_file(const struct binary *binary, void *context)
{
    struct program *program = context;
    if (program->probes_in == NULL && gc_probes_present(binary))
        program->probes_in = must_strdup(binary->path);
    program->uses_libmemgc |= names_symbol(binary->elf, ".dynstr", "memgc_heap_create") ||
                              names_symbol(binary->elf, ".strtab", "memgc_heap_create");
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
        .is_dynamic = !executable_is_static(&binary),
        .is_foreign = executable_is_foreign(&binary),
        .raises_privileges = executable_raises_privileges(binary.path),
    };
    read_file(&binary, program);
    if (!program->is_foreign)
        libraries_visit(&binary, read_file, program);
    binary_close(&binary);
}

void program_free(struct program *program)
{
    free(program->path);
    free(program->probes_in);
}

static bool check_processor(const struct program *program, struct verdict *verdict)
{
    if (program->is_foreign)
        verdict_block(verdict, "the program is built for another kind of processor",
                      "use a 64-bit build for this machine");
    return !program->is_foreign;
}

void program_check_recording(const struct program *program, struct verdict *verdict)
{
    if (!check_processor(program, verdict))
        return;
    if (!program->is_dynamic)
        verdict_block(verdict, "the program is linked statically, so it cannot load the recorder",
                      "link it dynamically, or record from inside: see memgc-record(3)");
    if (program->raises_privileges)
        verdict_block(verdict, "the program gains privileges, so the loader ignores LD_PRELOAD",
                      "record a plain copy of it, or record as its owner");
}

static bool has_probes(const char *path)
{
    struct binary binary;
    if (binary_open(&binary, path) != NULL)
        return false;
    bool present = gc_probes_present(&binary);
    binary_close(&binary);
    return present;
}

void program_check_probes(const struct program *program, struct verdict *verdict)
{
    static const char problem[] = "the program has none of memgc's probes";
    if (!check_processor(program, verdict) || program->probes_in != NULL)
        return;

    char *preload = record_find_preload();
    if (program->uses_libmemgc)
        verdict_block(verdict, "the program's libmemgc was built without probes",
                      "build memgc with ./configure --enable-sdt");
    else if (!program->is_dynamic || program->raises_privileges)
        verdict_block(verdict, problem, "none can be preloaded either: use a plain, dynamic build");
    else if (preload == NULL || !has_probes(preload))
        verdict_block(verdict, problem, "install a memgc built with --enable-sdt, to preload them");
    else
        verdict_block(verdict, problem,
                      "for malloc, OCaml or Boehm, preload them (and set this for stap itself):\n"
                      "LD_PRELOAD=%s",
                      preload);
    free(preload);
}
