#include "runtime/loader/dynamic.h"

struct dynamic_tables loader_dynamic_tables(const struct link_map *module)
{
    struct dynamic_tables tables = {0};
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the bias already, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        void *address = (void *)(value < module->l_addr ? module->l_addr + value : value);
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            tables.sysv_hash = address;
        else if (entry->d_tag == DT_RELA)
            tables.addresses.entries = address;
        else if (entry->d_tag == DT_RELASZ)
            tables.addresses.count = value / sizeof(Elf64_Rela);
        else if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = value;
        else if (entry->d_tag == DT_JMPREL)
            tables.calls.entries = address;
        else if (entry->d_tag == DT_PLTRELSZ)
            tables.calls.count = value / sizeof(Elf64_Rela);
    }
    return tables;
}
