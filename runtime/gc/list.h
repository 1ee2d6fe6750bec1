/* Lists from which an item can leave without knowing its list. A list is a pointer to its first
 * item. An item has the members `next` and `back`, the address of the pointer that leads to it.
 * Arguments are evaluated more than once. */
#ifndef RUNTIME_GC_LIST_H
#define RUNTIME_GC_LIST_H

#define LIST_PUSH(list, item)                   \
    do {                                        \
        (item)->next = *(list);                 \
        (item)->back = (list);                  \
        if ((item)->next)                       \
            (item)->next->back = &(item)->next; \
        *(list) = (item);                       \
    } while (0)

#define LIST_UNLINK(item)                      \
    do {                                       \
        *(item)->back = (item)->next;          \
        if ((item)->next)                      \
            (item)->next->back = (item)->back; \
    } while (0)

#endif
