#include "tools/input/byte_stream.h"

#include "tools/support/memory.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef HAVE_ZLIB
#include <zlib.h>
#endif
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

enum { BUFFER_BYTES = 64 * 1024, MAGIC_BYTES = 4 };

/* Moves bytes from the stream's buffer to `out`, and returns how many came out. It may take in
 * bytes and give none, or give some from its own state when the buffer is empty. */
typedef size_t decoder(struct byte_stream *stream, void *out, size_t room);

struct byte_stream {
    int fd;
    bool follow;
    uint64_t position;
    uint64_t size;
    decoder *decode; /* NULL until the first bytes have been seen */
    const char *problem;
    bool mid_stream;
    bool at_end;
#ifdef HAVE_ZLIB
    z_stream gzip;
#endif
#ifdef HAVE_ZSTD
    ZSTD_DStream *zstd;
#endif
    size_t head_bytes;
    char head[18]; /* the first that came out */
    size_t start;
    size_t end;
    unsigned char buffer[BUFFER_BYTES];
};

static size_t decode_plain(struct byte_stream *stream, void *out, size_t room)
{
    size_t bytes = MIN(room, stream->end - stream->start);
    memcpy(out, stream->buffer + stream->start, bytes);
    stream->start += bytes;
    return bytes;
}

static size_t decode_gzip(struct byte_stream *stream, void *out, size_t room)
{
#ifdef HAVE_ZLIB
    enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };
    z_stream *gzip = &stream->gzip;
    if (!gzip->state && inflateInit2(gzip, GZIP_WINDOW_BITS) != Z_OK)
        must(NULL);
    gzip->next_in = stream->buffer + stream->start;
    gzip->avail_in = stream->end - stream->start;
    gzip->next_out = out;
    gzip->avail_out = room;
    int status = inflate(gzip, Z_NO_FLUSH);
    stream->start = stream->end - gzip->avail_in;
    if (status == Z_OK || status == Z_STREAM_END)
        stream->mid_stream = status == Z_OK;
    else if (status != Z_BUF_ERROR)
        stream->problem = "its gzip data is damaged";
    if (status == Z_STREAM_END) /* another member may follow */
        inflateReset(gzip);
    return room - gzip->avail_out;
#else
    (void)out, (void)room;
    stream->problem = "it is compressed with gzip, and memgc was built without zlib";
    return 0;
#endif
}

static size_t decode_zstd(struct byte_stream *stream, void *out, size_t room)
{
#ifdef HAVE_ZSTD
    if (!stream->zstd)
        stream->zstd = must(ZSTD_createDStream());
    ZSTD_inBuffer input = {stream->buffer, stream->end, stream->start};
    ZSTD_outBuffer output = {out, room, 0};
    size_t status = ZSTD_decompressStream(stream->zstd, &output, &input);
    if (ZSTD_isError(status))
        stream->problem = "its zstd data is damaged, or needs a window over 128 MiB";
    else if (input.pos > stream->start || output.pos > 0)
        stream->mid_stream = status != 0;
    stream->start = input.pos;
    return output.pos;
#else
    (void)out, (void)room;
    stream->problem = "it is compressed with zstd, and memgc was built without libzstd";
    return 0;
#endif
}

static decoder *choose_decoder(const unsigned char *magic)
{
    bool skippable_frame = (magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0;
    if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 || skippable_frame)
        return decode_zstd;
    return memcmp(magic, "\x1f\x8b", 2) == 0 ? decode_gzip : decode_plain;
}

struct byte_stream *byte_stream_create(int fd, bool follow)
{
    struct byte_stream *stream = must_alloc(1, sizeof *stream);
    struct stat status;
    stream->fd = fd;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        stream->size = status.st_size;
        stream->follow = follow;
    }
    return stream;
}

void byte_stream_stop_following(struct byte_stream *stream)
{
    stream->follow = false;
}

void byte_stream_destroy(struct byte_stream *stream)
{
#ifdef HAVE_ZLIB
    inflateEnd(&stream->gzip);
#endif
#ifdef HAVE_ZSTD
    ZSTD_freeDStream(stream->zstd);
#endif
    close(stream->fd);
    free(stream);
}

/* Adds to the buffer. Returns as byte_stream_read() does. */
static ptrdiff_t refill(struct byte_stream *stream)
{
    if (stream->start == stream->end)
        stream->start = stream->end = 0;
    ssize_t got = TEMP_FAILURE_RETRY(
        read(stream->fd, stream->buffer + stream->end, BUFFER_BYTES - stream->end));
    if (got < 0)
        return -errno;
    if (got == 0 && stream->follow)
        return -EAGAIN;
    stream->at_end = got == 0;
    stream->end += (size_t)got;
    stream->position += (size_t)got;
    return got;
}

ptrdiff_t byte_stream_read(void *context, void *buffer, size_t bytes)
{
    struct byte_stream *stream = context;
    while (!stream->decode) {
        ptrdiff_t got = refill(stream);
        if (got < 0)
            return got;
        if (got == 0 || stream->end >= MAGIC_BYTES)
            stream->decode = choose_decoder(stream->buffer);
    }

    while (!stream->problem) {
        size_t made = stream->decode(stream, buffer, bytes);
        if (made > 0) {
            size_t kept = MIN(made, sizeof stream->head - stream->head_bytes);
            memcpy(stream->head + stream->head_bytes, buffer, kept);
            stream->head_bytes += kept;
            return (ptrdiff_t)made;
        }
        if (stream->start == stream->end && !stream->problem) {
            ptrdiff_t got = refill(stream);
            if (got <= 0)
                return got;
        }
    }
    return -EIO;
}

const char *byte_stream_problem(const struct byte_stream *stream)
{
    return stream->problem;
}

bool byte_stream_is_cut(const struct byte_stream *stream)
{
    return stream->at_end && stream->mid_stream;
}

const char *byte_stream_core_advice(const struct byte_stream *stream)
{
    enum { TYPE_PLACE = 16 };
    if (stream->head_bytes < sizeof stream->head || memcmp(stream->head, ELFMAG, SELFMAG) != 0 ||
        stream->head[TYPE_PLACE] != ET_CORE)
        return NULL;
    return stream->decode == decode_plain
               ? "it is a core file; 'memgc why -o TRACE CORE' makes a trace of it"
               : "it is a compressed core file; unpack it, and give that to 'memgc why'";
}

const char *byte_stream_kind(const struct byte_stream *stream)
{
    static const struct {
        const char *magic;
        const char *kind;
    } kinds[] = {
        {"\177ELF", "an ELF binary"},
        {"PERFILE2", "a recording by perf"},
        {"\3757zXZ", "compressed with xz"},
        {"BZh", "compressed with bzip2"},
        {"PK\3\4", "a zip archive"},
        {"\037\213", "compressed twice"},
        {"JAVA PROFILE", "a Java heap dump"},
        {"heap_v2/", "a jemalloc profile"},
        {"heap profile:", "a gperftools profile"},
        {"v 1", "a heaptrack recording"},
        {"/* CTF", "CTF metadata"},
        {"\301\374\037\301", "a big-endian CTF stream"},
        {"{", "JSON"},
        {"<", "HTML or XML"},
        {"\211PNG", "a PNG image"},
        {"\n\004\010", "a pprof profile"},
    };
    /* As memgc writes one, it begins with the empty string of its table. */
    if (stream->head_bytes >= 2 && memcmp(stream->head, "\062", 2) == 0)
        return "a pprof profile";
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (strncmp(stream->head, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].kind;

    for (size_t i = 0; i < stream->head_bytes; i++)
        if (!isprint((unsigned char)stream->head[i]) && !isspace((unsigned char)stream->head[i]))
            return NULL;
    return "text";
}

uint64_t byte_stream_position(const struct byte_stream *stream)
{
    return stream->position;
}

uint64_t byte_stream_size(const struct byte_stream *stream)
{
    return stream->size;
}
