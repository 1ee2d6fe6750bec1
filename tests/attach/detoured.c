/* detoured PID: succeeds if a word of some other module's file-backed data points into the code of
 * memgc's library at a function that stands in for the allocator's. */
#include "tools/target/image.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct image *image = argc == 2 ? image_open((pid_t)strtol(argv[1], NULL, 10)) : NULL;
    if (!image)
        return 2;
    Dwfl_Module *library = image_module_named(image, "libmemgc-preload");
    if (!library)
        library = image_module_named(image, "memfd:libmemgc-preload");
    uint64_t ours[] = {image_symbol(library, "malloc"), image_symbol(library, "free")}, word;
    bool found = false;
    for (size_t i = 0; library && i < image->mappings.count; i++) {
        const struct area *area = &image->mappings.items[i];
        if (area->name[0] != '/' || area->is_executable || area->is_shared ||
            area->end - area->start > 64 * 1024 || strstr(area->name, "libmemgc-preload"))
            continue;
        for (uint64_t at = area->start; at < area->end; at += sizeof word)
            found |= proc_read(image->pid, at, &word, sizeof word) &&
                     (word == ours[0] || word == ours[1]);
    }
    image_close(image);
    return !found;
}
