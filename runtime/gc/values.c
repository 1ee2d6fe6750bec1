#include "runtime/gc/values.h"

#include "runtime/gc/heap.h"

#include <errno.h>
#include <inttypes.h>

int values_resolve(const struct memgc_options *given, struct values *values)
{
    if (given->box_mask & ~VALUE_BOX_BITS)
        return heap_fail(EINVAL,
                         "memgc_options.box_mask is %#" PRIx64 ": expected bits of the top 16 only",
                         given->box_mask);
    if (given->box_tag & ~given->box_mask)
        return heap_fail(EINVAL,
                         "memgc_options.box_tag is %#" PRIx64 ": expected bits of box_mask only",
                         given->box_tag);
    if (given->pointer_tags > UINT8_MAX)
        return heap_fail(EINVAL,
                         "memgc_options.pointer_tags is %#" PRIx64
                         ": expected a bit for each of the tags 0 to 7",
                         given->pointer_tags);
    if (given->flags & MEMGC_ONLY_BOXED && !given->box_tag)
        return heap_fail(EINVAL, "MEMGC_ONLY_BOXED needs memgc_options.box_tag");

    bool bare = !(given->flags & MEMGC_ONLY_BOXED);
    *values = (struct values){
        .box_mask = given->box_mask ? given->box_mask : VALUE_BOX_BITS,
        .box_tag = given->box_tag,
        .pointer_tags = given->pointer_tags ? (uint8_t)given->pointer_tags : 1,
        .bare = bare,
        /* Beside boxes there are doubles, and a subnormal one looks like a bare address. */
        .outside = given->flags & MEMGC_OUTSIDE_REFS || (given->box_tag && bare),
        .aligned = given->flags & MEMGC_ALIGN_16,
    };
    values->plain =
        !given->box_mask && values->pointer_tags == 1 && !values->outside && !values->aligned;
    return 0;
}
