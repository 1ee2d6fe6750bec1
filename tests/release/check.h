/* What the programs that stand for released callers share. */
#ifndef TESTS_RELEASE_CHECK_H
#define TESTS_RELEASE_CHECK_H

#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

/* A copy of a struct that ends at an unmapped page, so that a library which takes it for a later,
 * longer one crashes. */
#define FENCED(value) fenced(&(value), sizeof(value))

static inline void *fenced(const void *value, size_t bytes)
{
    size_t page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - bytes, value, bytes);
}

#endif
