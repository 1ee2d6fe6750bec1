/* The bytes of a file or a pipe, decompressed if they begin as gzip or zstd do. */
#ifndef TOOLS_INPUT_BYTE_STREAM_H
#define TOOLS_INPUT_BYTE_STREAM_H

#include <memgc/trace.h>

/* Takes the descriptor. With `follow`, the end of a regular file gives -EAGAIN. */
struct byte_stream *byte_stream_create(int fd, bool follow);
void byte_stream_stop_following(struct byte_stream *stream);
void byte_stream_destroy(struct byte_stream *stream);

/* Its context is the stream. */
memgc_trace_input byte_stream_read;

/* What stopped decompression, or NULL. */
const char *byte_stream_problem(const struct byte_stream *stream);
/* Whether a compressed stream stopped short of its own end. */
bool byte_stream_is_cut(const struct byte_stream *stream);
/* If this is a core file, what to do with it; else NULL. */
const char *byte_stream_core_advice(const struct byte_stream *stream);
/* The kind of file that this looks like, such as "an ELF binary", or NULL. */
const char *byte_stream_kind(const struct byte_stream *stream);

/* Bytes read from the file so far, and in all; the latter is 0 for a pipe. */
uint64_t byte_stream_position(const struct byte_stream *stream);
uint64_t byte_stream_size(const struct byte_stream *stream);

#endif
