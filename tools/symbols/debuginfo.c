#include "tools/symbols/debuginfo.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/display_name.h"
#include "tools/symbols/ranges.h"

/* Bounds the recursion over a damaged file. */
enum { MAX_NESTING = 256 };

struct compilation_unit {
    Dwarf_Die die;
    bool indexed;
    Dwarf_Die tree;          /* `die` again, or its other half in a .dwo file */
    struct ranges functions; /* their values are offsets of entries in `tree` */
};

struct debuginfo {
    Dwarf *dwarf;
    struct elf_file shared_file;
    Dwarf *shared;
    struct compilation_unit *units;
    size_t unit_count, unit_capacity;
    struct ranges unit_ranges; /* their values index `units` */
    bool lacks_split_unit;
};

/* libdw inflates every section that it knows at once, and these can be half of the bytes. The
 * mapping is private, so the file stays as it is. */
static Dwarf *begin_dwarf(const struct elf_file *file, const struct debug_search *search)
{
    static const char *const unused[] = {".debug_loc", ".debug_mac", ".debug_pub", ".debug_frame",
                                         ".debug_aranges"};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = elf_file_section_name(file, section, &header);
        for (size_t i = search->variables ? 1 : 0; i < LENGTH_OF(unused); i++) {
            if (strncmp(name, unused[i], strlen(unused[i])) == 0) {
                header.sh_type = SHT_NOBITS;
                gelf_update_shdr(section, &header);
            }
        }
    }
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/* DWARF 5's link to a shared file, which that file repeats without the name. */
struct supplement {
    const char *name; /* NULL if there is no link */
    const char *checksum;
    size_t checksum_bytes; /* with its length */
};

static struct supplement read_supplement(const struct elf_file *file)
{
    enum { NAME_AT = 3 }; /* after a version and a flag */
    const Elf_Data *data = elf_file_section_data(file, ".debug_sup");
    if (!data || data->d_size <= NAME_AT)
        return (struct supplement){0};
    const char *name = (const char *)data->d_buf + NAME_AT;
    size_t left = data->d_size - NAME_AT, length = strnlen(name, left);
    if (length == left)
        return (struct supplement){0};
    return (struct supplement){name, name + length + 1, left - length - 1};
}

static bool open_supplement(struct debuginfo *info, const struct elf_file *file,
                            struct debug_search *search, struct supplement link)
{
    if (!debug_search_open_shared(search, file, link.name, (struct build_id){0},
                                  &info->shared_file))
        return false;
    struct supplement own = read_supplement(&info->shared_file);
    return own.name && own.checksum_bytes == link.checksum_bytes &&
           memcmp(own.checksum, link.checksum, link.checksum_bytes) == 0;
}

/* Left to itself, libdw would open the shared file without checking its build id. */
static bool attach_shared(struct debuginfo *info, const struct elf_file *file,
                          struct debug_search *search)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id);
    struct supplement link = read_supplement(file);
    if (size <= 0 && !link.name)
        return size == 0;
    if (size > 0 ? !debug_search_open_shared(search, file, name, (struct build_id){id, size},
                                             &info->shared_file)
                 : !open_supplement(info, file, search, link))
        return false;
    info->shared = begin_dwarf(&info->shared_file, search);
    elf_file_detach(&info->shared_file);
    dwarf_setalt(info->dwarf, info->shared);
    return info->shared;
}

static void add_ranges(struct ranges *ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, value);
}

static void index_units(struct debuginfo *info)
{
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(info->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        GROW(info->units, info->unit_capacity, info->unit_count + 1);
        info->units[info->unit_count].die = die;
        add_ranges(&info->unit_ranges, &die, info->unit_count++);
    }
    ranges_sort(&info->unit_ranges);
}

/* libdw unpacks each section in place if it can, and passes over the others in silence. */
static bool has_packed_zstd(const struct elf_file *file)
{
    enum { COMPRESS_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */
    static const char *const needed[] = {".debug_info", ".debug_abbrev", ".debug_line",
                                         ".debug_str"};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr packing;
        const char *name = elf_file_section_name(file, section, &header);
        for (size_t i = 0; i < LENGTH_OF(needed); i++) {
            if (strcmp(name, needed[i]) == 0 && gelf_getchdr(section, &packing) &&
                packing.ch_type == COMPRESS_ZSTD)
                return true;
        }
    }
    return false;
}

static const char *load(struct debuginfo *info, const struct elf_file *file,
                        struct debug_search *search)
{
    info->dwarf = begin_dwarf(file, search);
    if (has_packed_zstd(file))
        return "its debug information is compressed with zstd, which this elfutils cannot read; "
               "objcopy --compress-debug-sections=zlib converts it";
    if (info->dwarf && !attach_shared(info, file, search))
        return "the shared part of its debug information, which .gnu_debugaltlink or .debug_sup "
               "names, is missing or is of another build";
    if (info->dwarf)
        index_units(info);
    return info->unit_count > 0 ? NULL : "elfutils cannot read its debug information";
}

struct debuginfo *debuginfo_open(const struct elf_file *file, struct debug_search *search,
                                 const char **problem)
{
    struct debuginfo *info = must_alloc(1, sizeof *info);
    *problem = load(info, file, search);
    if (!*problem)
        return info;
    debuginfo_close(info);
    return NULL;
}

bool debuginfo_lacks_split_unit(const struct debuginfo *debuginfo)
{
    return debuginfo->lacks_split_unit;
}

void debuginfo_close(struct debuginfo *debuginfo)
{
    if (!debuginfo)
        return;
    for (size_t i = 0; i < debuginfo->unit_count; i++)
        ranges_free(&debuginfo->units[i].functions);
    free(debuginfo->units);
    ranges_free(&debuginfo->unit_ranges);
    dwarf_end(debuginfo->dwarf);
    dwarf_end(debuginfo->shared);
    elf_file_close(&debuginfo->shared_file);
    free(debuginfo);
}

#define FOR_EACH_CHILD(child, parent)                       \
    for (bool more = dwarf_child(parent, child) == 0; more; \
         more = dwarf_siblingof(child, child) == 0)

static bool is_named_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module;
}

/* A function may be defined inside another, as the members of local classes and lambdas are. */
static void index_functions(struct ranges *functions, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;
    FOR_EACH_CHILD(&die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &die, dwarf_dieoffset(&die));
        if (depth < MAX_NESTING &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || is_named_scope(tag)))
            index_functions(functions, &die, depth + 1);
    }
}

static bool find_function(struct debuginfo *info, struct compilation_unit *unit, uint64_t address,
                          Dwarf_Die *function)
{
    if (!unit->indexed) {
        uint8_t type = 0;
        dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &unit->tree, NULL, NULL, NULL);
        info->lacks_split_unit |= type == DW_UT_skeleton && !unit->tree.cu;
        if (type != DW_UT_skeleton || !unit->tree.cu)
            unit->tree = unit->die;
        index_functions(&unit->functions, &unit->tree, 0);
        ranges_sort(&unit->functions);
        unit->indexed = true;
    }
    const struct range *found = ranges_find(&unit->functions, address, NULL);
    return found && dwarf_offdie(dwarf_cu_getdwarf(unit->tree.cu), found->value, function);
}

/* Finds the call that was inlined into `scope` at this address. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *call, int depth)
{
    Dwarf_Die die;
    FOR_EACH_CHILD(&die, scope) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *call = die;
            return true;
        }
        if (tag == DW_TAG_lexical_block && depth < MAX_NESTING && dwarf_haspc(&die, address) != 0 &&
            find_inlined(&die, address, call, depth + 1))
            return true;
    }
    return false;
}

/* Some releases of libdw look in the wrong file for a reference into a supplement. */
static bool follow(Dwarf_Attribute *link, Dwarf_Die *target)
{
    if (link->form != DW_FORM_ref_sup4 && link->form != DW_FORM_ref_sup8)
        return dwarf_formref_die(link, target);
    Dwarf_Attribute number = *link;
    number.form = link->form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
    Dwarf_Word offset;
    return dwarf_formudata(&number, &offset) == 0 &&
           dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(link->cu)), offset, target);
}

/* Steps to the entry that this one is an instance or the definition of. */
static bool step_to_origin(Dwarf_Die *die)
{
    Dwarf_Attribute link;
    Dwarf_Die origin;
    if ((!dwarf_attr(die, DW_AT_abstract_origin, &link) &&
         !dwarf_attr(die, DW_AT_specification, &link)) ||
        !follow(&link, &origin))
        return false;
    *die = origin;
    return true;
}

/* The entry itself, or the origin that has the attribute for it. */
static Dwarf_Die owner_of(Dwarf_Die owner, unsigned name)
{
    for (int i = 0; i < MAX_NESTING && !dwarf_hasattr(&owner, name) && step_to_origin(&owner); i++)
        continue;
    return owner;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Die owner = owner_of(*die, name);
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(&owner, name, &attribute));
}

bool debuginfo_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Die owner = owner_of(*die, name), found;
    Dwarf_Attribute link;
    if (!dwarf_attr_integrate(&owner, name, &link) || !follow(&link, &found))
        return false;
    *target = found;
    return true;
}

static unsigned number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

/* The entry that stands inside the function's class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < MAX_NESTING && step_to_origin(&die); i++)
        continue;
    return die;
}

/* Entries have no link to their parents, but offsets show the way down from the root. */
static bool descend_towards(Dwarf_Die *scope, Dwarf_Off target)
{
    Dwarf_Die die, parent = *scope;
    bool found = false;
    FOR_EACH_CHILD(&die, &parent) {
        if (dwarf_dieoffset(&die) > target)
            break;
        *scope = die;
        found = true;
    }
    return found && dwarf_dieoffset(scope) < target;
}

/* For a scope that has no name. A lambda is a class with a call operator. */
static const char *stand_in_name(Dwarf_Die *scope)
{
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    Dwarf_Die member;
    FOR_EACH_CHILD(&member, scope) {
        const char *name = dwarf_diename(&member);
        if (name && text_starts_with(name, "operator()"))
            return "{lambda}";
    }
    return "{unnamed}";
}

/* A new string such as "shop::Basket::". A function is defined outside its class and namespace, so
 * its own scopes are those of its declaration. `depth` bounds that search in a damaged file. */
static char *scopes_of(Dwarf_Die die, int depth)
{
    Dwarf_Die declaration = declaration_of(die), scope;
    char *prefix = must_strdup("");
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL) || dwarf_srclang(&scope) == DW_LANG_C11)
        return prefix;
    while (descend_towards(&scope, dwarf_dieoffset(&declaration))) {
        int tag = dwarf_tag(&scope);
        if (!is_named_scope(tag) && tag != DW_TAG_subprogram)
            continue;
        if (tag == DW_TAG_subprogram && !*prefix && depth > 0) {
            free(prefix);
            prefix = scopes_of(scope, depth - 1);
        }
        const char *part = dwarf_diename(&scope);
        char *longer = must_format("%s%s::", prefix, part ? part : stand_in_name(&scope));
        free(prefix);
        prefix = longer;
    }
    return prefix;
}

char *debuginfo_qualified_name(Dwarf_Die *die, const char *name)
{
    enum { MOST_NESTED_FUNCTIONS = 8 };
    char *prefix = scopes_of(*die, MOST_NESTED_FUNCTIONS);
    char *qualified = must_format("%s%s", prefix, name);
    free(prefix);
    return qualified;
}

/* gcc gives no mangled name to a function that is local to its file. */
static void set_name(struct source_frame *frame, Dwarf_Die *function)
{
    const char *linkage = string_of(function, DW_AT_linkage_name);
    if (!linkage)
        linkage = string_of(function, DW_AT_MIPS_linkage_name);
    const char *name = string_of(function, DW_AT_name);
    if (linkage && display_name_can_demangle(linkage))
        frame->mangled = linkage;
    else if (name)
        frame->name = debuginfo_qualified_name(function, name);
}

static char *full_path(struct compilation_unit *unit, const char *path)
{
    return path ? display_name_path(string_of(&unit->die, DW_AT_comp_dir), path) : NULL;
}

static void set_call_site(struct source_frame *frame, struct compilation_unit *unit,
                          Dwarf_Die *call)
{
    Dwarf_Files *files;
    if (dwarf_hasattr(call, DW_AT_call_file) && dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        frame->file =
            full_path(unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL));
    frame->line = number_of(call, DW_AT_call_line);
    frame->column = number_of(call, DW_AT_call_column);
}

static void set_line(struct source_frame *frame, struct compilation_unit *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line, column;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
        return;
    frame->file = full_path(unit, dwarf_linesrc(row, NULL, NULL));
    frame->line = line;
    frame->column = column;
}

size_t debuginfo_find(struct debuginfo *debuginfo, uint64_t address, struct source_frame *frames,
                      size_t capacity)
{
    const struct range *range = ranges_find(&debuginfo->unit_ranges, address, NULL);
    if (!range)
        return 0;
    struct compilation_unit *unit = &debuginfo->units[range->value];

    Dwarf_Die scopes[MAX_NESTING]; /* the function, then the calls inlined into it */
    size_t depth = find_function(debuginfo, unit, address, &scopes[0]);
    while (depth > 0 && depth < MAX_NESTING &&
           find_inlined(&scopes[depth - 1], address, &scopes[depth], 0))
        depth++;

    size_t count = depth == 0 ? 1 : depth < capacity ? depth : capacity;
    memset(frames, 0, count * sizeof *frames);
    set_line(&frames[0], unit, address);
    for (size_t i = 0; i < count && depth > 0; i++) {
        size_t scope = i + 1 < count ? depth - 1 - i : 0;
        set_name(&frames[i], &scopes[scope]);
        if (i > 0)
            set_call_site(&frames[i], unit, &scopes[scope + 1]);
    }
    return count;
}

Dwarf *debuginfo_dwarf(const struct debuginfo *debuginfo)
{
    return debuginfo->dwarf;
}

bool debuginfo_function(struct debuginfo *debuginfo, uint64_t address, Dwarf_Die *function)
{
    const struct range *range = ranges_find(&debuginfo->unit_ranges, address, NULL);
    return range && find_function(debuginfo, &debuginfo->units[range->value], address, function);
}
