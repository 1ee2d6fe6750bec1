/* In memgc, the command hands over to the memgc-serve that lies beside it. */
#include "tools/commands/serve/serve_command.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/path.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

int serve_run(struct cli_args *args)
{
    /* Reading the options answers --help, and reorders the words. */
    char **words = must_alloc(args->argc + 1, sizeof *words);
    memcpy(words, args->argv, args->argc * sizeof *words);
    while (cli_next_option(args))
        continue;

#ifdef HAVE_MICROHTTPD
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        cli_fatal("cannot find the folder of memgc: %m");
    words[0] = path_join(dirname(self), "memgc-serve");
    execv(words[0], words);
    cli_error("cannot run %s: %m", words[0]);
    free(words[0]);
    free(self);
#else
    cli_error("this memgc was built without its server: install libmicrohttpd-dev (Debian) or "
              "libmicrohttpd-devel (Fedora), and build it again");
#endif
    free(words);
    return EXIT_FAILURE;
}
