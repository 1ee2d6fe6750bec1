#include "tools/analysis/pattern.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/qualified_name.h"

#include <stdlib.h>
#include <string.h>

void patterns_add(struct pattern **list, const char *text)
{
    struct pattern *pattern = must_alloc(1, sizeof *pattern);
    pattern->text = text;
    pattern->is_regex = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
    pattern->next = *list;
    *list = pattern;
}

void patterns_free(struct pattern *list)
{
    for (struct pattern *next; list; list = next) {
        next = list->next;
        if (list->is_regex)
            regfree(&list->regex);
        free(list);
    }
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    return strstr(name, pattern->text) ||
           (pattern->is_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}

bool patterns_match(const struct pattern *list, const char *name)
{
    while (list && !pattern_matches(list, name))
        list = list->next;
    return list != NULL;
}

static bool matches_templates(const struct pattern *pattern, const char *function)
{
    if (!strchr(pattern->text, '<'))
        return false;
    char *name = qualified_name(function, TEMPLATES_KEPT);
    bool matches = pattern_matches(pattern, name);
    free(name);
    return matches;
}

/* A bare bracket of a regular expression only groups, so `(std|boost)::` spells no parameter. */
static bool matches_signature(const struct pattern *pattern, const char *function)
{
    const char *text = pattern->text;
    if (strstr(text, "\\(") || strstr(text, "[(]") || strchr(text, ' '))
        return pattern_matches(pattern, function);
    return (strchr(text, '(') || strstr(text, "[abi:")) && strstr(function, text);
}

/* A plain word must not match paths: `parse` would take in every function of parser.c. */
static bool matches_path(const struct pattern *pattern, const char *path)
{
    const char *text = pattern->text, *base = basename(path);
    if (strchr(text, '/'))
        return pattern_matches(pattern, path);
    if (strstr(text, ".so"))
        return strstr(base, ".so") && pattern_matches(pattern, base);
    if (!text_starts_with(base, text))
        return false;
    const char *rest = base + strlen(text);
    return *rest ? strchr(text_starts_with(base, "lib") ? ".-" : ".", *rest) && strstr(rest, ".so")
                 : strchr(text, '.') != NULL;
}

bool patterns_match_function(const struct pattern *list, const struct frame_names *frame)
{
    for (; list; list = list->next)
        if (pattern_matches(list, frame->qualified) || matches_templates(list, frame->function) ||
            matches_signature(list, frame->function))
            return true;
    return false;
}

bool patterns_match_frame(const struct pattern *list, const struct frame_names *frame)
{
    for (const struct pattern *each = list; each; each = each->next)
        if (matches_path(each, frame->file) || matches_path(each, frame->module))
            return true;
    return patterns_match_function(list, frame);
}

bool patterns_name_package(const struct pattern *list, const struct frame_names *frame)
{
    char *package = list ? frame_package(frame) : NULL;
    while (package && list && strcmp(list->text, package) != 0)
        list = list->next;
    bool is_named = package && list;
    free(package);
    return is_named;
}
