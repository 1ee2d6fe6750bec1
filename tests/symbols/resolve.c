/* resolve FILE [BUILD-ID]: describes each hexadecimal offset on standard input, a frame a line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/languages/language.h"
#include "tools/symbols/symbols.h"

static void print_warning(void *context, const char *message)
{
    fprintf(context, "%s\n", message);
}

int main(int argc, char **argv)
{
    unsigned char id[64];
    size_t id_bytes = 0;
    for (const char *hex = argc > 2 ? argv[2] : ""; strlen(hex) >= 2 && id_bytes < sizeof id;
         hex += 2)
        id[id_bytes++] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);

    struct symbols_options options = {.warn = print_warning, .context = stderr};
    struct symbols *symbols = symbols_create(&options);
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        struct symbols_frame frames[SYMBOLS_MAX_FRAMES];
        size_t count = symbols_resolve(symbols_module(symbols, argv[1], id, id_bytes),
                                       strtoull(line, NULL, 16), frames);
        for (size_t i = 0; i < count; i++) {
            const struct frame_names names = {frames[i].function, frames[i].function,
                                              frames[i].file, argv[1], NULL};
            printf("%s\t%s:%u%s\n", frames[i].function, frames[i].file, frames[i].line,
                   language_is_allocator(&names) ? "\tallocator" : "");
        }
    }
    symbols_destroy(symbols);
}
