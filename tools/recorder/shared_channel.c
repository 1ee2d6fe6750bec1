/* A channel's `reader` word is a robust futex, which the kernel marks when this thread dies. The
 * kernel finds such words through a list, each at a fixed distance from its entry. A robust mutex
 * would keep the entry where the program can change it, so it is in a private page before the
 * channel. */
#include "tools/recorder/shared_channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/* Ends where its channel begins. */
struct robust_entry {
    struct robust_list link;
    struct robust_list *previous;
};

static struct robust_list_head head;
/* Entries whose channel is gone, with room for another. This spares each process a new page. */
static struct robust_list *unused;

static void list_entry(struct robust_entry *entry)
{
    if (!head.list.next) {
        head.list.next = &head.list;
        head.futex_offset = sizeof *entry + offsetof(struct channel, reader);
        syscall(SYS_set_robust_list, &head, sizeof head);
    }
    *entry = (struct robust_entry){.link.next = head.list.next, .previous = &head.list};
    if (entry->link.next != &head.list)
        ((struct robust_entry *)entry->link.next)->previous = &entry->link;
    atomic_signal_fence(memory_order_release); /* a kill may come between any two stores */
    head.list.next = &entry->link;
}

static void unlist_entry(const struct robust_entry *entry)
{
    entry->previous->next = entry->link.next;
    if (entry->link.next != &head.list)
        ((struct robust_entry *)entry->link.next)->previous = entry->previous;
}

static void *map_room(void *address, size_t bytes)
{
    return mmap(address, bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

static struct robust_entry *take_entry(void)
{
    struct robust_entry *entry = (struct robust_entry *)unused;
    if (entry) {
        unused = entry->link.next;
        return entry;
    }
    char *room = map_room(NULL, getpagesize() + sizeof(struct channel));
    return room == MAP_FAILED ? NULL : (struct robust_entry *)(room + getpagesize()) - 1;
}

/* The seals keep the process from shrinking it, which would kill us at the next read. */
static int map_memory(int memory, struct channel **out)
{
    if (ftruncate(memory, sizeof **out) != 0 ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return -errno;
    struct robust_entry *entry = take_entry();
    if (!entry || mmap(entry + 1, sizeof **out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                       memory, 0) == MAP_FAILED)
        return -ENOMEM;
    *out = (struct channel *)(entry + 1);
    (*out)->reader = gettid();
    list_entry(entry);
    return 0;
}

int shared_channel_create(struct channel **out)
{
    int memory = memfd_create("memgc", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int error = memory < 0 ? -errno : map_memory(memory, out);
    if (error && memory >= 0)
        close(memory);
    return error ? error : memory;
}

void shared_channel_destroy(struct channel *channel)
{
    struct robust_entry *entry = (struct robust_entry *)channel - 1;
    unlist_entry(entry);
    if (map_room(channel, sizeof *channel) == MAP_FAILED)
        return;
    entry->link.next = unused;
    unused = &entry->link;
}
