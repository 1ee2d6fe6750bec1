/* The program's own entries are all kept. Where one has the same name as ours, ours must win: the
 * loader takes the last LD_PRELOAD, and AddressSanitizer the first ASAN_OPTIONS. */
#include "runtime/preload/exec_environment.h"

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"
#include "runtime/preload/preload.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The thread's stack may be small. */
enum { MOST_BYTES = 8 * 1024 };

/* ADDED says that all of these are ours. Its value is the mask of the adapters that are off. */
enum variable { SANITIZER, PRELOAD, RECORDER, ADDED, VARIABLES };
static const char *const prefixes[] = {"ASAN_OPTIONS=", "LD_PRELOAD=", HANDSHAKE_VARIABLE "=",
                                       "MEMGC_ADDED="};

/* AddressSanitizer would refuse to run behind another library. */
#define SANITIZER_OPTION "verify_asan_link_order=0"

static const char *library_path(void)
{
    return loader_module_at(library_path).map->l_name;
}

/* The entry that counts, or NULL. */
static char *const *find_entry(char *const environment[], enum variable variable)
{
    char *const *found = NULL;
    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, prefixes[variable], strlen(prefixes[variable])) == 0 &&
            (!found || variable != SANITIZER))
            found = entry;
    return found;
}

/* "" if it is not set. */
static const char *value_of(char *const environment[], enum variable variable)
{
    char *const *entry = find_entry(environment, variable);
    return entry ? *entry + strlen(prefixes[variable]) : "";
}

static size_t count_entries(char *const environment[])
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static bool names_our_recorder(char *const environment[])
{
    return strncmp(value_of(environment, RECORDER), (const char *)joining_invitation(),
                   sizeof(struct invitation)) == 0;
}

bool exec_environment_invites(char *const environment[])
{
    return names_our_recorder(environment) && strstr(value_of(environment, PRELOAD), PRELOAD_NAME);
}

/* The loader would complain on the program's standard error of a library that it cannot open. */
static bool can_be_preloaded(const char *path)
{
    if (path[0] != '/' || strpbrk(path, " :") || strncmp(path, "/proc/", strlen("/proc/")) == 0)
        return false;
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file >= 0)
        syscall(SYS_close, file);
    return file >= 0;
}

size_t exec_environment_bytes(char *const environment[])
{
    enum { NAMES_BYTES = 96 }; /* the prefixes and the mask, with separators and ends */
    bool has_other_recorder = find_entry(environment, RECORDER) && !names_our_recorder(environment);
    if (has_other_recorder || !can_be_preloaded(library_path()))
        return 0;
    size_t bytes = (count_entries(environment) + VARIABLES + 1) * sizeof(char *) + NAMES_BYTES +
                   strlen(library_path()) + sizeof SANITIZER_OPTION + sizeof(struct invitation) +
                   strlen(value_of(environment, SANITIZER)) +
                   strlen(value_of(environment, PRELOAD));
    return bytes <= MOST_BYTES ? bytes : 0;
}

/* Returns the end of what it has written. */
static char *write_variable(char *at, enum variable variable, const char *old_value)
{
    at = stpcpy(at, prefixes[variable]);
    if (variable == RECORDER) {
        at = mempcpy(at, joining_invitation(), sizeof(struct invitation));
    } else if (variable == ADDED) {
        at += sprintf(at, "%u", adapters_disabled());
    } else {
        at = stpcpy(at, variable == PRELOAD ? library_path() : SANITIZER_OPTION);
        at = stpcpy(stpcpy(at, *old_value ? ":" : ""), old_value);
    }
    *at = '\0';
    return at + 1;
}

char *const *exec_environment_extend(char *const environment[], void *room)
{
    size_t count = count_entries(environment);
    char **entries = room, *text = (char *)(entries + count + VARIABLES + 1);
    for (size_t i = 0; i < count; i++)
        entries[1 + i] = environment[i];
    for (enum variable variable = 0; variable < VARIABLES; variable++) {
        entries[variable == SANITIZER ? 0 : count + variable] = text;
        text = write_variable(text, variable, value_of(environment, variable));
    }
    entries[count + VARIABLES] = NULL;
    return entries;
}

/* Separators take the place of its path. memgc has made that text, so it is no constant. */
void exec_environment_withdraw(char *const environment[])
{
    char *list = (char *)value_of(environment, PRELOAD), *name;
    while (find_entry(environment, RECORDER) && (name = strstr(list, PRELOAD_NAME))) {
        char *start = name;
        while (start > list && !strchr(" :", start[-1]))
            start--;
        memset(start, ':', strcspn(start, " :"));
    }
}

uint32_t exec_environment_restore(void)
{
    for (enum variable variable = 0; variable < VARIABLES; variable++)
        if (!find_entry(environ, variable))
            return 0;
    uint32_t disabled = (uint32_t)strtoull(value_of(environ, ADDED), NULL, 10);
    for (enum variable variable = 0; variable < VARIABLES; variable++) {
        char **entry = (char **)find_entry(environ, variable);
        memmove(entry, entry + 1, count_entries(entry) * sizeof *entry);
    }
    /* Some runtimes look for the auxiliary vector right after the environment, so the gap becomes
     * entries of that which mean nothing. */
    static const uintptr_t padding[VARIABLES] = {AT_IGNORE, 0, AT_IGNORE, 0};
    memcpy(environ + count_entries(environ) + 1, padding, sizeof padding);
    return disabled;
}
