/* Helpers for writing JSON with jansson. */
#ifndef TOOLS_SUPPORT_JSON_H
#define TOOLS_SUPPORT_JSON_H

#include <jansson.h>

/* A string from any bytes; null for NULL. */
json_t *json_text(const char *text);
/* An estimate, as the nearest integer that JSON's readers can hold. */
json_t *json_rounded(double value);
/* Prints a document to standard output, and frees it. */
void json_print(json_t *document);

#endif
