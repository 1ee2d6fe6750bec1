#ifndef TOOLS_CLI_PATH_H
#define TOOLS_CLI_PATH_H

/* The path of a command as a shell would find it, in a new string; or NULL. `root` goes before each
 * folder of PATH, is left out of the result, and is "" for this machine. */
char *path_find_command(const char *root, const char *name);

#endif
