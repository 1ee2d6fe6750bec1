/* A service and, with -DLIBRARY, its library. `deployed [COMMAND [PLUG-IN]]` runs the shell command
 * before it allocates anything. It loads the plug-in from memory, and stays until `go` exists. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

void serve(void);

static void *volatile kept;

#ifdef LIBRARY
__attribute__((noinline)) static void in_library(void)
{
    kept = malloc(8000);
}

void serve(void)
{
    in_library();
}
#else
__attribute__((noinline)) static void in_program(void)
{
    kept = malloc(80000);
}

static void serve_from_memory(const char *plugin)
{
    char path[64];
    int memory = memfd_create("plug-in", 0);
    sendfile(memory, open(plugin, O_RDONLY), NULL, 1 << 20);
    snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
    void (*function)(void) = dlsym(dlopen(path, RTLD_NOW), "serve");
    function();
    while (access("go", F_OK) != 0)
        usleep(10000);
}

int main(int argc, char **argv)
{
    if (argc > 1 && system(argv[1]) != 0)
        return 1;
    in_program();
    if (argc > 2)
        serve_from_memory(argv[2]);
    else
        serve();
    if (getenv("WITH_WORKER") && fork() == 0)
        serve();
    wait(NULL);
    return 0;
}
#endif
