#include "tools/support/memory.h"

#include "tools/support/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

void memory_exhausted(const char *message)
{
    cli_fatal("%s", message);
}

void *must(void *pointer)
{
    if (!pointer)
        cli_fatal("out of memory");
    return pointer;
}

void *must_alloc(size_t count, size_t size)
{
    return must(calloc(MAX(count, 1), size));
}

void *must_realloc(void *array, size_t count, size_t size)
{
    return must(reallocarray(array, MAX(count, 1), size));
}

char *must_strdup(const char *text)
{
    return must(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

void *must_grow(void *array, size_t *capacity, size_t count, size_t size)
{
    if (array && count <= *capacity)
        return array;
    size_t grown = MAX(count, MAX(2 * *capacity, 8));
    char *bytes = must_realloc(array, grown, size);
    memset(bytes + *capacity * size, 0, (grown - *capacity) * size);
    *capacity = grown;
    return bytes;
}
