/* Compresses what is written to a stream. */
#ifndef TOOLS_FORMATS_GZIP_H
#define TOOLS_FORMATS_GZIP_H

#include <stdio.h>

/* Returns a stream that writes gzip to `out`, or in a build without zlib the plain bytes. Closing
 * it ends the gzip data and leaves `out` open. Write errors stay in `out`, for ferror(). */
FILE *gzip_open(FILE *out);

#endif
