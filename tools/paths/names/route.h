/* The way through one object to a word in it, in the user's terms: `Server.sessions → std::map`. */
#ifndef TOOLS_PATHS_NAMES_ROUTE_H
#define TOOLS_PATHS_NAMES_ROUTE_H

#include <stdint.h>

enum hop_form {
    HOP_FIELD,     /* `Account.statement` */
    HOP_CONTAINER, /* `std::map` */
    HOP_CLASS,     /* `Session+24`: the class is known, and its fields are not */
    HOP_SIZE,      /* `[56 B]+8` */
    HOP_VARIABLE,  /* `+8`, after a variable of unknown type */
    HOP_MODULE,    /* `+0x4060`, after the data of a module */
    HOP_ROOT,
    HOP_GAP,
};

/* Larger blocks of unknown type are mostly arrays, which are of one kind whatever their length. */
enum { HOP_EXACT_BYTES = 1024 };

/* Its strings are interned. It has no padding, so it can be a key. */
struct hop {
    uint64_t form;
    /* Equal for objects of one type: the address of the full name, or for HOP_SIZE the size. */
    uint64_t kind;
    const char *label, *field; /* either may be NULL */
};

enum { ROUTE_MOST_HOPS = 6 };

struct route {
    uint64_t length;
    struct hop hops[ROUTE_MOST_HOPS];
};

#endif
