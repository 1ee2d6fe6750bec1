#include "tools/commands/serve/serve_command.h"

#include "tools/commands/view/view.h"

static const struct cli_option options[] = {
    {"listen", OPTION_LISTEN, "HOST:PORT",
     "where to listen; port 0 is any that is free (default: " SERVE_DEFAULT_ADDRESS ")"},
    {"allow-host", OPTION_ALLOW_HOST, "NAME", "also answer requests that name this host"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "serve the page, pprof profiles and metrics of traces that are still growing",
    .usage = "[--listen HOST:PORT] [OPTION...] FILE...",
    .description = "Follows the traces, or a run's folder, and prints the URL of the page. "
                   "/debug/pprof/heap, allocs and profile are as in a Go program, and /metrics is "
                   "for Prometheus. There is no password and no TLS.",
    .examples = "mkdir runs\n"
                "memgc record --max-size 64M --output-dir runs -- ./app &\n"
                "memgc serve runs &\n"
                "go tool pprof -top http://" SERVE_DEFAULT_ADDRESS "/debug/pprof/heap\n",
    .options = options,
    .shared_options = site_options,
    .run = serve_run,
};
