#include "tools/symbols/mini_debuginfo.h"

#include <stdlib.h>

#include "tools/support/memory.h"

static const char damaged[] = "its MiniDebugInfo is damaged, or too large";

#ifdef HAVE_LZMA
#include <lzma.h>

/* For the image and for the decoder. A few bytes of xz can ask for any amount. */
enum { MAX_BYTES = 256 << 20, FIRST_BYTES = 64 << 10 };

static const char *unpack(const Elf_Data *packed, char **image, size_t *bytes)
{
    lzma_stream stream = {.next_in = packed->d_buf, .avail_in = packed->d_size};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_BYTES, 0);
    for (size_t room = FIRST_BYTES; status == LZMA_OK && room <= MAX_BYTES; room *= 2) {
        *image = must_realloc(*image, room, 1);
        stream.next_out = (uint8_t *)*image + stream.total_out;
        stream.avail_out = room - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    *bytes = stream.total_out;
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? NULL : damaged;
}
#else
static const char *unpack(const Elf_Data *packed, char **image, size_t *bytes)
{
    (void)packed;
    *image = NULL;
    *bytes = 0;
    return "it has MiniDebugInfo, but memgc was built without liblzma";
}
#endif

const char *mini_debuginfo_load(struct mini_debuginfo *mini, const struct elf_file *file)
{
    const Elf_Data *packed = elf_file_section_data(file, ".gnu_debugdata");
    if (!packed)
        return NULL;
    size_t bytes;
    const char *problem = unpack(packed, &mini->image, &bytes);
    if (problem)
        return problem;
    mini->elf = elf_memory(mini->image, bytes);
    return symtab_load(&mini->symtab, mini->elf, SHT_SYMTAB) ? NULL : damaged;
}

void mini_debuginfo_free(struct mini_debuginfo *mini)
{
    symtab_free(&mini->symtab);
    elf_end(mini->elf);
    free(mini->image);
}
