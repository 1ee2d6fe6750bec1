#include "tools/commands/view/view.h"

#include "tools/support/text.h"
#include "tools/symbols/display_name.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

size_t view_limit(const struct cli_args *args)
{
    size_t limit = cli_count(args, 0, UINT32_MAX);
    return limit ? limit : SIZE_MAX;
}

static void print_line(enum style style, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        cli_fatal("out of memory");
    fputs(text_style(style), stdout);
    text_print(stdout, text);
    printf("%s\n", text_style(STYLE_PLAIN));
    free(text);
}

void view_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    putchar('\n');
    print_line(STYLE_BOLD, format, arguments);
    va_end(arguments);
}

int view_label(const char *label)
{
    fputs(text_style(STYLE_DIM), stdout);
    int used = printf("%-13s", label);
    fputs(text_style(STYLE_PLAIN), stdout);
    return used;
}

void view_field(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    view_label(label);
    print_line(STYLE_PLAIN, format, arguments);
    va_end(arguments);
}

void view_dim_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(STYLE_DIM, format, arguments);
    va_end(arguments);
}

/* Takes the middle out of UTF-8 text that is longer than `most` bytes. Both ends of a name are
 * informative. */
static void abridge(char *text, size_t most)
{
    static const char gap[] = "…";
    size_t length = strlen(text);
    if (length < most + sizeof gap)
        return;
    size_t head = most / 2;
    size_t tail = length - (most - head - 1);
    while (head > 0 && (text[head] & 0xc0) == 0x80)
        head--;
    while ((text[tail] & 0xc0) == 0x80)
        tail++;
    memmove(mempcpy(text + head, gap, strlen(gap)), text + tail, length - tail + 1);
}

/* The place gives up its folders first, and then the name its details. */
static void end_line(int used, const char *name, const char *place, const char *via,
                     bool is_function)
{
    enum { LEAST_COLUMNS = 40 };
    char *safe_name = text_escaped(name);
    char *safe_place = text_escaped(place ? place : "");
    char *safe_via = text_escaped(via ? via : "");
    const char *shown_place = safe_place, *lead = via ? "  via " : "";

    int columns = text_columns();
    size_t room = MAX(columns - used - 4, LEAST_COLUMNS);
    if (columns > 0 &&
        strlen(safe_name) + strlen(safe_place) + strlen(lead) + strlen(safe_via) > room) {
        abridge(safe_via, room / 3);
        room -= strlen(lead) + strlen(safe_via);
        char *base = basename(safe_place);
        abridge(base, room / 2);
        if (is_function) {
            char *folded = display_name_fold(safe_name, room - strlen(base));
            free(safe_name);
            safe_name = folded;
        }
        abridge(safe_name, room - strlen(base));
        shown_place = base;
    }
    fputs(safe_name, stdout);
    if (*shown_place || via)
        printf("%s%s%s%s%s%s", *shown_place ? "  " : "", text_style(STYLE_DIM), shown_place, lead,
               safe_via, text_style(STYLE_PLAIN));
    putchar('\n');
    free(safe_name);
    free(safe_place);
    free(safe_via);
}

void view_end_line(int used, const char *name, const char *place)
{
    end_line(used, name, place, NULL, false);
}

void view_end_with_site(int used, const char *function, const char *place, const char *via)
{
    end_line(used, function, place, via, true);
}

struct human view_amount(enum measure measure, double amount)
{
    return measure == MEASURE_CPU ? human_duration(amount) : human_bytes(amount);
}

struct human view_error(const struct weight *weight)
{
    struct human human;
    double percent = weight_error_percent(weight);
    int length = 0;
    if (percent > 0)
        length = sprintf(human.text, "±%.0f%%", fmin(percent, 999));
    int columns = length ? length - (int)strlen("±") + 1 : 0;
    sprintf(human.text + length, "%*s", VIEW_ERROR_COLUMNS - columns, "");
    return human;
}

struct human view_estimate(enum measure measure, const struct weight *weight)
{
    struct human human = view_amount(measure, weight->bytes);
    struct human error = view_error(weight);
    size_t length = strlen(human.text);
    int error_length = (int)strcspn(error.text, " ");
    if (error_length > 0)
        snprintf(human.text + length, sizeof human.text - length, " %.*s", error_length,
                 error.text);
    return human;
}

void view_json_weight(json_t *object, enum measure measure, const struct weight *weight)
{
    struct interval interval = weight_interval(weight);
    bool cpu = measure == MEASURE_CPU;
    json_object_set_new(object, "samples", json_rounded(weight->samples));
    json_object_set_new(object, cpu ? "ns" : "bytes", json_rounded(weight->bytes));
    json_object_set_new(object, cpu ? "ns_low" : "bytes_low", json_rounded(interval.low));
    json_object_set_new(object, cpu ? "ns_high" : "bytes_high", json_rounded(interval.high));
    if (!cpu)
        json_object_set_new(object, "objects", json_rounded(weight->objects));
}

const char *view_measure_name(enum measure measure)
{
    static const char *const names[MEASURE_COUNT] = {
        [MEASURE_ALLOCATED] = "Allocated bytes",
        [MEASURE_LIVE] = "Bytes live at the end",
        [MEASURE_PEAK] = "Bytes live at the peak",
        [MEASURE_PROMOTED] = "Promoted bytes",
        [MEASURE_CPU] = "CPU time",
    };
    return names[measure];
}

const char *view_pause_kind(enum memgc_trace_pause_kind kind)
{
    static const char *const names[] = {"minor", "slice", "major"};
    return names[kind];
}
