#include "tools/support/json.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <math.h>
#include <stdlib.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    char *valid = text_as_utf8(text);
    json_t *string = must(json_string(valid));
    free(valid);
    return string;
}

json_t *json_rounded(double value)
{
    return must(json_integer(llround(fmax(-0x1p62, fmin(value, 0x1p62)))));
}

void json_print(json_t *document)
{
    /* ASCII alone, since JSON lets through characters that steer a terminal. */
    json_dumpf(must(document), stdout,
               JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(document);
}
