/* The last resort for telling the user something, where no recorder can. */
#include "runtime/host/host.h"

#include "encoder/output_file.h"

#include <errno.h>
#include <pthread.h>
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
    int saved_errno = errno;
    char line[512] = "memgc: warning: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';

    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct stat now;
    if (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == standard_error.st_dev &&
        now.st_ino == standard_error.st_ino)
        memgc_file_write(STDERR_FILENO, line, length);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}
