/* The bytes of a file or a pipe, decompressed if they begin as gzip or zstd do. */
#ifndef TOOLS_INPUT_BYTE_STREAM_H
#define TOOLS_INPUT_BYTE_STREAM_H

#include <memgc/trace.h>

struct source;

/* Takes the descriptor. With `follow`, the end of a regular file gives -EAGAIN. */
struct source *source_create(int fd, bool follow);
void source_stop_following(struct source *source);
void source_destroy(struct source *source);

/* Its context is the source. */
memgc_trace_input source_read;

/* What stopped decompression, or NULL. */
const char *source_problem(const struct source *source);
/* Whether a compressed stream stopped short of its own end. */
bool source_is_cut(const struct source *source);
/* The kind of file that this looks like, such as "an ELF binary", or NULL. */
const char *source_kind(const struct source *source);

/* Bytes read from the file so far, and in all; the latter is 0 for a pipe. */
uint64_t source_position(const struct source *source);
uint64_t source_size(const struct source *source);

#endif
