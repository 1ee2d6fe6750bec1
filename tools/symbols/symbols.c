#include "tools/symbols/symbols.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/symbols/coroutine_name.h"
#include "tools/symbols/debuginfo.h"
#include "tools/symbols/display_name.h"
#include "tools/symbols/mini_debuginfo.h"

struct symbols {
    struct symbols_options options;
    struct debug_search search;
    void *modules; /* a tsearch() tree */
    struct interner strings;
};

struct symbols_module {
    struct symbols *symbols;
    const char *path;
    struct build_id id;
    uint64_t inode; /* stands in for a missing build id, if the process gave the file */
    bool may_be_missing;

    bool loaded;
    struct elf_file file, debug_file;
    struct symtab symtab;
    struct mini_debuginfo mini;
    struct debuginfo *debuginfo;
    bool warned_of_split_unit;
};

/* Takes `text` over, and returns an equal string that lasts. */
static const char *keep(struct symbols *symbols, char *text)
{
    const char *kept = intern_text(&symbols->strings, text);
    free(text);
    return kept;
}

/* Takes `message` over. */
static void warn(const struct symbols *symbols, char *message)
{
    if (symbols->options.warn)
        symbols->options.warn(symbols->options.context, message);
    free(message);
}

struct symbols *symbols_create(const struct symbols_options *options)
{
    struct symbols *symbols = must_alloc(1, sizeof *symbols);
    if (options)
        symbols->options = *options;
    symbols->search.variables = symbols->options.variables;
    const char *roots = getenv("MEMGC_DEBUG_PATH");
    symbols->search.roots = must_format("%s:/usr/lib/debug", roots ? roots : "");

    const char *asked = getenv("MEMGC_DEBUGINFOD");
    if (symbols->options.debuginfod || (asked && strcmp(asked, "1") == 0)) {
        const char *servers = getenv("DEBUGINFOD_URLS");
        symbols->search.debuginfod = servers && servers[0];
        if (!symbols->search.debuginfod)
            warn(symbols, must_strdup("cannot ask debuginfod: DEBUGINFOD_URLS names no server"));
    }
    return symbols;
}

static void unload(struct symbols_module *module)
{
    debuginfo_close(module->debuginfo);
    symtab_free(&module->symtab);
    mini_debuginfo_free(&module->mini);
    elf_file_close(&module->debug_file);
    elf_file_close(&module->file);
    *module = (struct symbols_module){.symbols = module->symbols,
                                      .path = module->path,
                                      .id = module->id,
                                      .inode = module->inode,
                                      .may_be_missing = module->may_be_missing};
}

static void free_module(void *pointer)
{
    struct symbols_module *module = pointer;
    unload(module);
    free(module);
}

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    tdestroy(symbols->modules, free_module);
    interner_free(&symbols->strings);
    debug_search_end(&symbols->search);
    free(symbols);
}

static int compare_modules(const void *left, const void *right)
{
    const struct symbols_module *a = left, *b = right;
    int order = COMPARE(a->id.size, b->id.size) ?: COMPARE(a->inode, b->inode);
    if (order == 0 && a->id.size > 0)
        order = memcmp(a->id.bytes, b->id.bytes, a->id.size);
    return order ?: strcmp(a->path, b->path);
}

static struct symbols_module *find_module(struct symbols *symbols, const char *path,
                                          struct build_id id, uint64_t inode)
{
    struct symbols_module key = {.symbols = symbols, .path = path, .id = id, .inode = inode};
    struct symbols_module **known = tfind(&key, &symbols->modules, compare_modules);
    if (known)
        return *known;

    struct symbols_module *module = must_alloc(1, sizeof *module + id.size);
    *module = key;
    module->path = intern_text(&symbols->strings, path);
    if (id.size > 0)
        module->id.bytes = memcpy(module + 1, id.bytes, id.size);
    must(tsearch(module, &symbols->modules, compare_modules));
    return module;
}

struct symbols_module *symbols_module(struct symbols *symbols, const char *path,
                                      const void *build_id, size_t build_id_bytes)
{
    return find_module(symbols, path, (struct build_id){build_id, build_id_bytes}, 0);
}

struct symbols_module *symbols_module_in_file(struct symbols *symbols, const char *path,
                                              const void *build_id, size_t build_id_bytes,
                                              struct elf_file *file)
{
    struct symbols_module *module =
        find_module(symbols, path, (struct build_id){build_id, build_id_bytes},
                    build_id_bytes > 0 ? 0 : file->status.st_ino);
    if (file->elf && (!module->file.elf || elf_file_changed(&module->file))) {
        unload(module);
        module->file = *file;
        *file = (struct elf_file){0};
    }
    elf_file_close(file);
    return module;
}

void symbols_module_allow_missing(struct symbols_module *module)
{
    module->may_be_missing = true;
}

static void load_debuginfo(struct symbols_module *module)
{
    struct symbols *symbols = module->symbols;
    struct elf_file *file = &module->file;
    struct build_id id = module->id.size > 0 ? module->id : elf_file_build_id(file);
    bool could_download = symbols->search.debuginfod;
    if (!elf_file_has_dwarf(file) &&
        debug_search_open(&symbols->search, file, module->path, id, &module->debug_file))
        file = &module->debug_file;

    const char *problem = NULL;
    if (elf_file_has_dwarf(file))
        module->debuginfo = debuginfo_open(file, &symbols->search, &problem);
    if (problem)
        warn(symbols, must_format("no lines or inlined calls from %s: %s", file->path, problem));
    if (could_download && !symbols->search.debuginfod)
        warn(symbols, must_strdup("cannot ask debuginfod: install libdebuginfod1 (Debian) or "
                                  "elfutils-debuginfod-client (Fedora)"));
}

static void load_symbols(struct symbols_module *module)
{
    if (symtab_load(&module->symtab, module->file.elf, SHT_SYMTAB) ||
        symtab_load(&module->symtab, module->debug_file.elf, SHT_SYMTAB))
        return;
    symtab_load(&module->symtab, module->file.elf, SHT_DYNSYM);
    const char *problem = mini_debuginfo_load(&module->mini, &module->file);
    if (problem)
        warn(module->symbols,
             must_format("only exported functions of %s have names: %s", module->path, problem));
}

static const char *open_by_path(struct symbols_module *module)
{
    const char *problem = elf_file_open(&module->file, module->path, module->id);
    if (problem || module->inode == 0 || module->inode == module->file.status.st_ino)
        return problem;
    elf_file_close(&module->file);
    return "it has been replaced by another file";
}

static void load(struct symbols_module *module)
{
    const char *problem = NULL;
    if (module->file.elf)
        elf_file_reopen(&module->file);
    else
        problem = open_by_path(module);
    load_debuginfo(module);
    load_symbols(module);
    elf_file_detach(&module->file);
    elf_file_detach(&module->debug_file);
    module->loaded = true;

    /* A name with no slash is the kernel's vDSO, which has no file. */
    if (problem && !module->debug_file.elf && !module->may_be_missing && strchr(module->path, '/'))
        warn(module->symbols, must_format("no function names for %s: %s", module->path, problem));
}

struct symbols_sources symbols_module_sources(struct symbols_module *module)
{
    if (!module->loaded)
        load(module);
    return (struct symbols_sources){&module->file, &module->debug_file, module->debuginfo};
}

static const char *find_symbol(const struct symbols_module *module, uint64_t offset)
{
    const char *symbol = symtab_find(&module->symtab, offset);
    return symbol ? symbol : symtab_find(&module->mini.symtab, offset);
}

static size_t find_source(struct symbols_module *module, uint64_t offset,
                          struct source_frame source[static SYMBOLS_MAX_FRAMES])
{
    if (!module->debuginfo)
        return 0;
    size_t count = debuginfo_find(module->debuginfo, offset, source, SYMBOLS_MAX_FRAMES);
    if (debuginfo_lacks_split_unit(module->debuginfo) && !module->warned_of_split_unit) {
        module->warned_of_split_unit = true;
        warn(module->symbols,
             must_format("no inlined calls from %s: its .dwo files are missing, and it has no .dwp "
                         "file that this elfutils can read",
                         module->path));
    }
    return count;
}

/* The symbol table has the name that callers use, where DWARF may have an internal alias. */
static char *function_name(const struct source_frame *frame, const char *symbol)
{
    if (frame->mangled)
        return display_name_from_symbol(frame->mangled);
    if (symbol && frame->name && coroutine_name_is_part_of(symbol, frame->name))
        return display_name_abridge(frame->name);
    if (symbol && (!frame->name || symbol[0] != '_' || display_name_can_demangle(symbol)))
        return display_name_from_symbol(symbol);
    return frame->name ? display_name_abridge(frame->name) : NULL;
}

size_t symbols_resolve(struct symbols_module *module, uint64_t offset,
                       struct symbols_frame frames[static SYMBOLS_MAX_FRAMES])
{
    if (elf_file_changed(&module->file) || elf_file_changed(&module->debug_file))
        unload(module);
    if (!module->loaded)
        load(module);

    struct source_frame source[SYMBOLS_MAX_FRAMES];
    size_t count = find_source(module, offset, source);
    if (count == 0)
        source[count++] = (struct source_frame){0};

    for (size_t i = 0; i < count; i++) {
        const char *symbol = i == count - 1 ? find_symbol(module, offset) : NULL;
        char *function = function_name(&source[i], symbol);
        if (!function)
            function = must_format("%s+0x%" PRIx64, basename(module->path), offset);
        frames[i] = (struct symbols_frame){
            .function = keep(module->symbols, function),
            .file = source[i].file ? keep(module->symbols, source[i].file) : module->path,
            .line = source[i].line,
            .column = source[i].column,
        };
        free(source[i].name);
    }
    return count;
}
