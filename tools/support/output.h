/* A file that appears whole or not at all. */
#ifndef TOOLS_SUPPORT_OUTPUT_H
#define TOOLS_SUPPORT_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* One may be open at a time. An exit, SIGINT, SIGTERM or SIGHUP discards it. */
struct output {
    FILE *stream; /* for a regular file, fileno() of this can also read and seek */
    char *path;
    char *temporary; /* NULL when writing in place */
};

/* A new file gets `mode` less the umask. Standard output, pipes and devices are written
 * in place. Returns false after a message. */
bool output_open(struct output *output, const char *path, mode_t mode);
/* Puts the file in place. If any write failed, keeps the old file, and returns false after a
 * message. */
bool output_commit(struct output *output);
void output_discard(struct output *output);

/* Whether the path is "-", or names the file that standard output goes to, as /dev/stdout may. */
bool output_is_standard(const char *path);
/* Whether two paths name one file, so that an output would replace an input. */
bool output_is_input(const char *output_path, const char *input_path);

#endif
