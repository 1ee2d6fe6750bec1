/* The segments and notes of an ELF core file of x86-64. Every size in it is checked, so to read one
 * takes time and memory in proportion to the file. */
#ifndef TOOLS_TARGET_CORE_FILE_H
#define TOOLS_TARGET_CORE_FILE_H

#include "tools/target/proc.h"
#include "tools/target/thread.h"

struct core_segment {
    struct span span;
    uint64_t offset, stored_bytes; /* the file has that much of its start */
    uint32_t flags;                /* PF_R, PF_W and PF_X */
};

/* Zeros at first. */
struct core_file {
    struct core_segment *segments; /* by address, and without overlaps */
    size_t segment_count, segment_capacity;
    struct area_list files; /* likewise; each has only its span, offset, name and `is_deleted` */
    struct stopped_thread *threads;
    size_t thread_count, thread_capacity;
    pid_t pid;
    char name[16];                  /* of the first thread; it may lack its final zero */
    bool is_of_debugger;            /* and not the kernel's */
    uint64_t entry, in_first_stack; /* addresses, or 0 */
};

/* Returns NULL, or a new string that says what is wrong with it. Free it either way. */
char *core_file_read(struct core_file *core, int descriptor);
void core_file_free(struct core_file *core);

#endif
