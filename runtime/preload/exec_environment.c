#include "runtime/preload/exec_environment.h"

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"
#include "runtime/preload/preload.h"
#include "runtime/producer/process_state.h"

#include <sys/stat.h>

/* The thread's stack may be small. */
enum { MOST_BYTES = 8 * 1024 };

enum { PRELOAD, SANITIZER, RECORDER, VARIABLES };
static const char *const prefixes[] = {"LD_PRELOAD=", "ASAN_OPTIONS=", HANDSHAKE_VARIABLE "="};

/* AddressSanitizer would refuse to run behind another library. */
#define SANITIZER_OPTION "verify_asan_link_order=0"

static const char *library_path(void)
{
    return loader_module_at(library_path).map->l_name;
}

/* Returns VARIABLES for any other. */
static int variable_of(const char *entry)
{
    int variable = 0;
    while (variable < VARIABLES &&
           strncmp(entry, prefixes[variable], strlen(prefixes[variable])) != 0)
        variable++;
    return variable;
}

/* The loader would complain on the program's standard error of a library that it cannot find. */
static bool can_be_preloaded(const char *path)
{
    KEEP_ERRNO;
    bool exists = stat(path, &(struct stat){0}) == 0;
    return exists && !strpbrk(path, " :") && strncmp(path, "/proc/", strlen("/proc/")) != 0;
}

size_t exec_environment_bytes(char *const environment[])
{
    enum { NAMES_BYTES = 64 }; /* the prefixes, with separators and ends */
    if (!process_is_sending() || !exports_came_late() || !can_be_preloaded(library_path()))
        return 0;
    size_t bytes = (VARIABLES + 1) * sizeof(char *) + NAMES_BYTES + strlen(library_path()) +
                   sizeof SANITIZER_OPTION + sizeof(struct invitation);
    for (size_t i = 0; environment && environment[i]; i++)
        bytes +=
            sizeof(char *) + (variable_of(environment[i]) < VARIABLES ? strlen(environment[i]) : 0);
    return bytes <= MOST_BYTES ? bytes : 0;
}

/* Returns the end of what it has written. */
static char *write_variable(char *at, int variable, const char *old_entry)
{
    at = stpcpy(at, prefixes[variable]);
    if (variable == RECORDER)
        at = mempcpy(at, joining_invitation(), sizeof(struct invitation));
    else
        at = stpcpy(at, variable == PRELOAD ? library_path() : SANITIZER_OPTION);
    if (variable != RECORDER && old_entry)
        at = stpcpy(stpcpy(at, ":"), old_entry + strlen(prefixes[variable]));
    *at = '\0';
    return at + 1;
}

char *const *exec_environment_extend(char *const environment[], void *room)
{
    const char *old_entries[VARIABLES] = {0};
    char **entries = room, **end = entries;
    for (size_t i = 0; environment && environment[i]; i++) {
        int variable = variable_of(environment[i]);
        if (variable == VARIABLES)
            *end++ = environment[i];
        else
            old_entries[variable] = environment[i];
    }
    char *text = (char *)(end + VARIABLES + 1);
    for (int variable = 0; variable < VARIABLES; variable++) {
        *end++ = text;
        text = write_variable(text, variable, old_entries[variable]);
    }
    *end = NULL;
    return entries;
}
