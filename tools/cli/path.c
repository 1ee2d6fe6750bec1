#include "tools/cli/path.h"

#include "tools/cli/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_find_command(const char *root, const char *name)
{
    const char *path = getenv("PATH");
    char *folders = must_strdup(path != NULL ? path : "/usr/bin:/bin");
    char *rest = folders;
    char *found = NULL;
    for (const char *folder; found == NULL && (folder = strsep(&rest, ":")) != NULL;) {
        char *whole = must_format("%s%s/%s", root, *folder != '\0' ? folder : ".", name);
        struct stat status;
        if (stat(whole, &status) == 0 && S_ISREG(status.st_mode) && access(whole, X_OK) == 0)
            found = must_strdup(whole + strlen(root));
        free(whole);
    }
    free(folders);
    return found;
}
