/* Writes a trace to standard output from a script on standard input. */
#include "tests/analysis/script.h"
#include "tools/support/message.h"

int main(void)
{
    script_compose(stdin, stdout);
    return cli_finish(EXIT_SUCCESS);
}
