/* The code that another process has loaded: its modules, their symbols, and its threads' stacks.
 * Files are found wherever the process has them, and are read from its memory if they are gone. */
#ifndef TOOLS_TARGET_IMAGE_H
#define TOOLS_TARGET_IMAGE_H

#include "tools/target/proc.h"
#include "tools/target/thread.h"

#include <elfutils/libdwfl.h>

struct image {
    pid_t pid; /* of a thread that is alive, as the first may not be */
    struct area_list mappings;
    Dwfl *modules;
    Dwfl_Module *program;
    Dwfl_Module *libc, *loader; /* glibc's, or NULL */

    const struct thread *unwound; /* during image_stack() */
};

/* Returns NULL, with errno set, if the process cannot be read. */
struct image *image_open(pid_t pid);
/* Takes in what has been mapped and unmapped since. Modules that have stayed stay valid. */
void image_refresh(struct image *image);
void image_close(struct image *image);

Dwfl_Module *image_module_at(const struct image *image, uint64_t address);
/* The first module whose file's name begins so, or NULL. */
Dwfl_Module *image_module_named(const struct image *image, const char *prefix);
const char *image_module_path(Dwfl_Module *module);

/* The address of a global that `module` defines, or 0; for a thread's variable, its offset. The
 * module may be NULL. */
uint64_t image_symbol(Dwfl_Module *module, const char *name);

/* Fills `frames` with an address in each frame's code, the innermost first, and returns how many.
 * A frame that a signal has interrupted follows one with the address 0. */
size_t image_stack(struct image *image, const struct thread *thread, uint64_t *frames,
                   size_t capacity);

#endif
