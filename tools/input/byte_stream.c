#include "tools/input/byte_stream.h"

#include "tools/support/memory.h"

#include <ctype.h>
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

/* Moves bytes from the source's buffer to `out`, and returns how many came out. It may take in
 * bytes and give none, or give some from its own state when the buffer is empty. */
typedef size_t decoder(struct source *source, void *out, size_t room);

struct source {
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
    char head[16]; /* the first that came out */
    size_t start;
    size_t end;
    unsigned char buffer[BUFFER_BYTES];
};

static size_t decode_plain(struct source *source, void *out, size_t room)
{
    size_t bytes = MIN(room, source->end - source->start);
    memcpy(out, source->buffer + source->start, bytes);
    source->start += bytes;
    return bytes;
}

static size_t decode_gzip(struct source *source, void *out, size_t room)
{
#ifdef HAVE_ZLIB
    enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };
    z_stream *stream = &source->gzip;
    if (!stream->state && inflateInit2(stream, GZIP_WINDOW_BITS) != Z_OK)
        must(NULL);
    stream->next_in = source->buffer + source->start;
    stream->avail_in = source->end - source->start;
    stream->next_out = out;
    stream->avail_out = room;
    int status = inflate(stream, Z_NO_FLUSH);
    source->start = source->end - stream->avail_in;
    if (status == Z_OK || status == Z_STREAM_END)
        source->mid_stream = status == Z_OK;
    else if (status != Z_BUF_ERROR)
        source->problem = "its gzip data is damaged";
    if (status == Z_STREAM_END) /* another member may follow */
        inflateReset(stream);
    return room - stream->avail_out;
#else
    (void)out, (void)room;
    source->problem = "it is compressed with gzip, and memgc was built without zlib";
    return 0;
#endif
}

static size_t decode_zstd(struct source *source, void *out, size_t room)
{
#ifdef HAVE_ZSTD
    if (!source->zstd)
        source->zstd = must(ZSTD_createDStream());
    ZSTD_inBuffer input = {source->buffer, source->end, source->start};
    ZSTD_outBuffer output = {out, room, 0};
    size_t status = ZSTD_decompressStream(source->zstd, &output, &input);
    if (ZSTD_isError(status))
        source->problem = "its zstd data is damaged, or needs a window over 128 MiB";
    else if (input.pos > source->start || output.pos > 0)
        source->mid_stream = status != 0;
    source->start = input.pos;
    return output.pos;
#else
    (void)out, (void)room;
    source->problem = "it is compressed with zstd, and memgc was built without libzstd";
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

struct source *source_create(int fd, bool follow)
{
    struct source *source = must_alloc(1, sizeof *source);
    struct stat status;
    source->fd = fd;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        source->size = status.st_size;
        source->follow = follow;
    }
    return source;
}

void source_stop_following(struct source *source)
{
    source->follow = false;
}

void source_destroy(struct source *source)
{
#ifdef HAVE_ZLIB
    inflateEnd(&source->gzip);
#endif
#ifdef HAVE_ZSTD
    ZSTD_freeDStream(source->zstd);
#endif
    close(source->fd);
    free(source);
}

/* Adds to the buffer. Returns as source_read() does. */
static ptrdiff_t refill(struct source *source)
{
    if (source->start == source->end)
        source->start = source->end = 0;
    ssize_t got = TEMP_FAILURE_RETRY(
        read(source->fd, source->buffer + source->end, BUFFER_BYTES - source->end));
    if (got < 0)
        return -errno;
    if (got == 0 && source->follow)
        return -EAGAIN;
    source->at_end = got == 0;
    source->end += (size_t)got;
    source->position += (size_t)got;
    return got;
}

ptrdiff_t source_read(void *context, void *buffer, size_t bytes)
{
    struct source *source = context;
    while (!source->decode) {
        ptrdiff_t got = refill(source);
        if (got < 0)
            return got;
        if (got == 0 || source->end >= MAGIC_BYTES)
            source->decode = choose_decoder(source->buffer);
    }

    while (!source->problem) {
        size_t made = source->decode(source, buffer, bytes);
        if (made > 0) {
            size_t kept = MIN(made, sizeof source->head - source->head_bytes);
            memcpy(source->head + source->head_bytes, buffer, kept);
            source->head_bytes += kept;
            return (ptrdiff_t)made;
        }
        if (source->start == source->end && !source->problem) {
            ptrdiff_t got = refill(source);
            if (got <= 0)
                return got;
        }
    }
    return -EIO;
}

const char *source_problem(const struct source *source)
{
    return source->problem;
}

bool source_is_cut(const struct source *source)
{
    return source->at_end && source->mid_stream;
}

const char *source_kind(const struct source *source)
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
    if (source->head_bytes >= 2 && memcmp(source->head, "\062", 2) == 0)
        return "a pprof profile";
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (strncmp(source->head, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].kind;

    for (size_t i = 0; i < source->head_bytes; i++)
        if (!isprint((unsigned char)source->head[i]) && !isspace((unsigned char)source->head[i]))
            return NULL;
    return "text";
}

uint64_t source_position(const struct source *source)
{
    return source->position;
}

uint64_t source_size(const struct source *source)
{
    return source->size;
}
