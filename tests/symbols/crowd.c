/* crowd COUNT: loads ./plugin.so under that many names, and calls each. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char folder[2048], path[4096];
    if (argc != 2 || !getcwd(folder, sizeof folder))
        return 1;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        /* The bits of the number spell a path of its own to the one file. */
        int length = sprintf(path, "%s/", folder);
        for (long bits = i; bits > 0; bits /= 2)
            length += sprintf(path + length, bits % 2 ? ".//" : "./");
        sprintf(path + length, "plugin.so");
        void *plugin = dlopen(path, RTLD_NOW);
        if (!plugin)
            return 1;
        void (*serve)(void) = dlsym(plugin, "serve");
        serve();
        dlclose(plugin);
    }
    return 0;
}
