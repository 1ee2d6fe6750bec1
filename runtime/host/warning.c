/* The last resort for telling the user something, where no recorder can. */
#include "runtime/host/host.h"

#include "base/scopes.h"
#include "encoder/output_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat standard_error;

void memgc_warning_prepare(void)
{
    fstat(STDERR_FILENO, &standard_error);
}

void memgc_warning(const char *format, ...)
{
    KEEP_ERRNO;
    char line[512] = "memgc: warning: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';

    DISABLE_CANCELLATION;
    struct stat now;
    if (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == standard_error.st_dev &&
        now.st_ino == standard_error.st_ino)
        memgc_file_write(STDERR_FILENO, line, length);
}
