/* How a sampled block is reached: what the search finds, and tools/paths/names/ puts in words. */
#ifndef TOOLS_PATHS_CHAIN_H
#define TOOLS_PATHS_CHAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* The copy of the process, which stands still. /proc/PID shows its mappings and their files. */
struct heap_reader {
    struct modules *modules;
    /* Returns false unless all the bytes can be read. Nothing that it gives can be trusted. */
    bool (*read)(void *context, uint64_t address, void *out, size_t bytes);
    void *context;
};

enum root_kind {
    ROOT_GLOBAL,   /* the data of a module, its .bss included */
    ROOT_TLS,      /* a thread's static TLS, or libc's record of it, above its thread pointer */
    ROOT_STACK,    /* a thread's stack */
    ROOT_REGISTER, /* a thread's register; it has no address */
    ROOT_MAPPING,  /* any other memory that is not the allocator's */
    ROOT_EPOLL,    /* the data of an event, which the kernel keeps; it has no address */
    ROOT_UNCOLLECTABLE, /* a block that libgc never frees. It is the first hop, and has no address
                         */
};

struct heap_root {
    enum root_kind kind;
    uint64_t address; /* of the word that points to the first hop */
    /* For the three kinds that belong to a thread. */
    pid_t thread;
    bool is_main_thread;
    const char *thread_name;
    uint64_t thread_pointer;
    const struct user_regs_struct *registers;
};

struct heap_hop {
    uint64_t address; /* of the block's first byte */
    uint64_t bytes;   /* that can be used, so a little more than were asked for */
    uint64_t entry;   /* where in this block the pointer before it points; mostly 0 */
    uint64_t offset;  /* in this block, of the pointer to the next hop; 0 in the last hop */
    /* So many hops are left out after this one, because each had the size and the offset of a hop
     * just before it, as in a list. The first and the last few hops of a chain are never left out.
     */
    uint64_t skipped;
    bool is_sampled;
};

enum { CHAIN_MAX_HOPS = 112 };

/* One of the shortest. The last hop is the sampled block. */
struct heap_chain {
    struct heap_root root;
    size_t length; /* at least 1 */
    struct heap_hop hops[CHAIN_MAX_HOPS];
};

#endif
