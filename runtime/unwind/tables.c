#include "runtime/unwind/tables.h"

#include "base/hash.h"
#include "runtime/loader/files.h"
#include "runtime/unwind/frame.h"

/* The body of the CIE or FDE at `start`. No linker writes the 64-bit form. */
static struct eh_cursor open_entry(const uint8_t *start)
{
    uint32_t length;
    memcpy(&length, start, sizeof length);
    start += sizeof length;
    return (struct eh_cursor){.at = start, .end = length == UINT32_MAX ? start : start + length};
}

/* Each letter of a CIE's augmentation string announces an item of `data`. */
static bool parse_augmentation(const char *letters, struct eh_cursor data, struct fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->address_encoding = cursor_fixed(&data, 1);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_skip(&data, 1);
        else if (*letters == 'P')
            cursor_number(&data, cursor_fixed(&data, 1));
    }
    return !data.failed;
}

static bool parse_cie(const uint8_t *start, struct fde *fde, bool *augmented)
{
    struct eh_cursor cie = open_entry(start);
    uint32_t id = cursor_fixed(&cie, 4);
    uint8_t version = cursor_fixed(&cie, 1);
    const char *letters = (const char *)cie.at;
    while (cursor_fixed(&cie, 1) != 0)
        continue;
    fde->code_alignment = cursor_uleb(&cie);
    fde->data_alignment = cursor_sleb(&cie);
    uint64_t return_register = version == 1 ? cursor_fixed(&cie, 1) : cursor_uleb(&cie);
    if (cie.failed || id != 0 || return_register != REGISTER_RETURN)
        return false;

    fde->address_encoding = DW_EH_PE_absptr;
    fde->is_signal_frame = false;
    *augmented = letters[0] != '\0';
    if (*augmented && (letters[0] != 'z' ||
                       !parse_augmentation(letters, cursor_block(&cie, cursor_uleb(&cie)), fde)))
        return false;
    fde->initial_program = cie;
    return true;
}

/* Succeeds if the entry at `start` is an FDE that covers `address`. */
static bool parse_fde(const uint8_t *start, uintptr_t address, struct fde *fde)
{
    struct eh_cursor body = open_entry(start);
    const uint8_t *base = body.at;
    uint32_t cie_distance = cursor_fixed(&body, 4);
    bool augmented;
    if (cie_distance == 0 || !parse_cie(base - cie_distance, fde, &augmented))
        return false;
    fde->start = cursor_address(&body, fde->address_encoding);
    fde->end = fde->start + cursor_number(&body, fde->address_encoding);
    if (augmented)
        cursor_skip(&body, cursor_uleb(&body));
    fde->program = body;
    return !body.failed && fde->start <= address && address < fde->end;
}

/* .eh_frame_hdr, in the one form that linkers give it. Offsets count from its start. */
struct eh_frame_index {
    uint8_t version, section_encoding, count_encoding, entry_encoding;
    int32_t section;
    uint32_t count;
    struct {
        int32_t code, fde;
    } entries[];
};

static bool search_index(const struct eh_frame_index *index, uintptr_t address, struct fde *fde)
{
    if (index->version != 1 || index->section_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || index->count == 0)
        return false;
    intptr_t code = address - (uintptr_t)index;
    uint32_t low = 0, high = index->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (index->entries[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return parse_fde((const uint8_t *)index + index->entries[low].fde, address, fde);
}

/* gcc links a static program without an index, so its whole .eh_frame is searched. */
static bool scan_static_program(uintptr_t address, struct fde *fde)
{
    struct address_range table = loader_program_eh_frame();
    const uint8_t *start = (const uint8_t *)table.start;
    struct eh_cursor section = {.at = start, .end = (const uint8_t *)table.end};
    while (section.at < section.end) {
        const uint8_t *entry = section.at;
        if (cursor_skip(&section, cursor_fixed(&section, 4)) && !section.failed &&
            parse_fde(entry, address, fde))
            return true;
    }
    return false;
}

bool memgc_unwind_find_fde(const struct dl_find_object *module, uintptr_t address, struct fde *fde)
{
    if (module->dlfo_eh_frame)
        return search_index(module->dlfo_eh_frame, address, fde);
    const struct link_map *program = loader_map_of(AT_ENTRY);
    bool is_static = program && program == module->dlfo_link_map && !program->l_ld;
    return is_static && scan_static_program(address, fde);
}

/* The loader has tables for all but its entry point, which runs the libraries' constructors. And
 * only makecontext() and its like make a function "return" to the start of another. */
bool memgc_unwind_is_stack_start(const struct dl_find_object *module, uintptr_t return_address)
{
    struct fde fde;
    return module->dlfo_link_map == loader_map_of(AT_BASE) ||
           (memgc_unwind_find_fde(module, return_address, &fde) && fde.start == return_address);
}

uint64_t memgc_unwind_identity(const struct dl_find_object *found)
{
    if (loader_is_permanent(found->dlfo_link_map))
        return IDENTITY_PERMANENT;
    struct loaded_module module = loader_describe(found);
    struct address_range id = loader_build_id(&module);
    uint64_t head, tail;
    if (range_bytes(id) < sizeof head)
        return IDENTITY_NONE;
    memcpy(&head, (const void *)id.start, sizeof head);
    memcpy(&tail, (const void *)(id.end - sizeof tail), sizeof tail);
    return hash_word(hash_word(module.map->l_addr ^ head) ^ tail) | UINT64_C(1) << 63;
}
