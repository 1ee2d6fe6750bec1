/* Compresses what is written to a stream. */
#include "tools/formats/format.h"

#include "tools/support/memory.h"

#ifdef HAVE_ZLIB

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

enum { WINDOW_WITH_GZIP_HEADER = MAX_WBITS + 16, DEFAULT_MEMORY_LEVEL = 8 };

struct gzip {
    z_stream stream;
    FILE *out;
};

static void drain(struct gzip *gzip, int flush)
{
    unsigned char part[16 * 1024];
    do {
        gzip->stream.next_out = part;
        gzip->stream.avail_out = sizeof part;
        deflate(&gzip->stream, flush);
        fwrite(part, 1, sizeof part - gzip->stream.avail_out, gzip->out);
    } while (gzip->stream.avail_out == 0);
}

static ssize_t write_deflated(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;
    gzip->stream.next_in = (const unsigned char *)bytes;
    gzip->stream.avail_in = size;
    drain(gzip, Z_NO_FLUSH);
    return size;
}

static int close_deflated(void *cookie)
{
    struct gzip *gzip = cookie;
    drain(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
    free(gzip);
    return 0;
}

FILE *gzip_open(FILE *out)
{
    struct gzip *gzip = must_alloc(1, sizeof *gzip);
    gzip->out = out;
    int status = deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                              WINDOW_WITH_GZIP_HEADER, DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    must(status == Z_OK ? gzip : NULL); /* with these arguments, only memory can be lacking */
    cookie_io_functions_t functions = {.write = write_deflated, .close = close_deflated};
    return must(fopencookie(gzip, "w", functions));
}

#else

static ssize_t write_plain(void *out, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, out);
}

FILE *gzip_open(FILE *out)
{
    return must(fopencookie(out, "w", (cookie_io_functions_t){.write = write_plain}));
}

#endif
