/* A fixture that runs each test in an empty folder of its own. */
#ifndef TESTS_RECORD_SCRATCH_H
#define TESTS_RECORD_SCRATCH_H

#include <check.h>
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch[] = "/tmp/memgc-test-XXXXXX";

static inline void enter_scratch(void)
{
    ck_assert(mkdtemp(scratch) && chdir(scratch) == 0);
}

static inline void leave_scratch(void)
{
    DIR *folder = opendir(scratch);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    ck_assert(folder && closedir(folder) == 0 && rmdir(scratch) == 0);
}

#endif
