#include "tools/support/output.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The temporary file, for the handlers below. */
static char *_Atomic unfinished;

static void remove_unfinished(void)
{
    char *path = unfinished;
    if (path)
        unlink(path);
}

static void die_of_signal(int number)
{
    remove_unfinished();
    raise(number);
}

static void guard_unfinished(char *path)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    static bool installed;
    unfinished = path;
    if (installed)
        return;
    installed = true;
    atexit(remove_unfinished);
    for (size_t i = 0; i < LENGTH_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
            action = (struct sigaction){.sa_handler = die_of_signal, .sa_flags = SA_RESETHAND};
            sigaction(signals[i], &action, NULL);
        }
    }
}

static FILE *open_temporary(struct output *output, mode_t mode)
{
    const char *slash = strrchr(output->path, '/');
    int folder_length = slash ? (int)(slash + 1 - output->path) : 0;
    char *temporary = must_format("%.*s.memgc-XXXXXX", folder_length, output->path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        free(temporary);
        return NULL;
    }
    output->temporary = temporary;
    guard_unfinished(temporary);
    /* This fails only where a file system has no modes, which is no reason to stop. */
    (void)fchmod(fd, mode);
    return must(fdopen(fd, "w+"));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool output_is_standard(const char *path)
{
    struct stat file, out;
    return strcmp(path, "-") == 0 || (stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
                                      fstat(STDOUT_FILENO, &out) == 0 && is_same_file(&file, &out));
}

bool output_open(struct output *output, const char *path, mode_t mode)
{
    *output = (struct output){0};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (output_is_standard(path)) {
        output->stream = stdout;
    } else if (exists && !S_ISREG(old.st_mode)) {
        output->path = must_strdup(path);
        output->stream = fopen(path, "we");
    } else {
        /* The file behind a symbolic link is the one replaced. A private file stays private. */
        char *target = realpath(path, NULL);
        output->path = target ? target : must_strdup(path);
        mode_t mask = umask(0);
        umask(mask);
        mode &= ~mask;
        if (exists && !(old.st_mode & (S_IRWXG | S_IRWXO)))
            mode &= S_IRWXU;
        output->stream = open_temporary(output, mode);
    }
    if (output->stream)
        return true;
    cli_error("cannot write %s: %m", path);
    output_discard(output);
    return false;
}

bool output_commit(struct output *output)
{
    if (output->stream == stdout)
        return true; /* main() flushes and checks it */

    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (written && output->temporary)
        written =
            fsync(fileno(output->stream)) == 0 && rename(output->temporary, output->path) == 0;
    if (written)
        unfinished = NULL;
    else if (errno != EPIPE)
        cli_error("cannot write %s: %m", output->path);
    output_discard(output);
    return written;
}

void output_discard(struct output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    remove_unfinished();
    unfinished = NULL;
    free(output->temporary);
    free(output->path);
    *output = (struct output){0};
}

bool output_is_input(const char *output_path, const char *input_path)
{
    struct stat output;
    struct stat input;
    bool piped = strcmp(input_path, "-") == 0;
    return stat(output_path, &output) == 0 && S_ISREG(output.st_mode) &&
           (piped ? fstat(STDIN_FILENO, &input) : stat(input_path, &input)) == 0 &&
           is_same_file(&output, &input);
}
