/* The files of a program that have memgc's probes, and whether they are enough for a script. */
#ifndef TOOLS_TRACERS_PROBE_FILES_H
#define TOOLS_TRACERS_PROBE_FILES_H

#include "tools/tracers/script.h"

#include <stdint.h>
#include <sys/types.h>

struct probe_file {
    char *path; /* as the process sees it */
    uint64_t inode;
    bool is_deleted;
    bool is_foreign; /* that path leads elsewhere for us, as from outside a container */
    bool is_preload;
    bool has_probes, has_samples, has_deaths;
};

struct probe_files {
    struct probe_file *files; /* every file of code, the executable first */
    size_t count, capacity;
    size_t probed_count; /* of those that have probes */
    bool has_preload;
    bool has_collector; /* one whose collections the preloaded library can report */
};

/* Adds the files that the process has mapped since the last call. Returns false if it has gone. */
bool probe_files_read_process(struct probe_files *files, pid_t pid);
/* Adds a file, or a command and the libraries that it needs. What cannot be read is left out. */
void probe_files_read_path(struct probe_files *files, const char *path);
void probe_files_read_command(struct probe_files *files, const char *command);
/* Leaves `files` empty. */
void probe_files_clear(struct probe_files *files);

/* Whether the script would see anything: by the program's own probes, or by any. */
bool probe_files_serve_alone(const struct probe_files *files, const struct script *script);
bool probe_files_serve(const struct probe_files *files, const struct script *script);

#endif
