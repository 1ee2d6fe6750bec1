/* Allocates as fast as it can until the flight recorder has replaced its trace so many times, and
 * prints the longest time that a few calls took, and how many it made each second.
 *
 * Usage: stall TRACE REPLACEMENTS
 */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LIVE_BLOCKS = 100000, CALLS_PER_LOOK = 100, LOOKS_PER_STAT = 100 };

static void *volatile blocks[LIVE_BLOCKS];

static ino_t inode_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return status.st_ino;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    long left = strtol(argv[2], NULL, 10);
    ino_t inode = inode_of(argv[1]);
    uint64_t start_ns = monotonic_ns(), last_ns = start_ns, longest_ns = 0, calls = 0;

    /* It goes on for a second after the last replacement, while the old file is freed. */
    for (uint64_t end_ns = UINT64_MAX, looks = 0; last_ns < end_ns; looks++) {
        for (int i = 0; i < CALLS_PER_LOOK; i++, calls++) {
            free(blocks[calls % LIVE_BLOCKS]);
            blocks[calls % LIVE_BLOCKS] = malloc(16 + calls % 200);
        }
        uint64_t now_ns = monotonic_ns();
        longest_ns = now_ns - last_ns > longest_ns ? now_ns - last_ns : longest_ns;
        last_ns = now_ns;
        if (looks % LOOKS_PER_STAT == 0 && inode_of(argv[1]) != inode) {
            inode = inode_of(argv[1]);
            end_ns = --left == 0 ? now_ns + NS_PER_SECOND : end_ns;
            last_ns = monotonic_ns();
        }
    }
    printf("%.1f %.0f\n", (double)longest_ns / 1e6,
           1e9 * (double)calls / (double)(last_ns - start_ns));
    return EXIT_SUCCESS;
}
