#include "tools/support/text.h"

#include "tools/support/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { ESCAPE_BYTES = sizeof "\\xNN" - 1 };

/* Returns the length of the character at `text`, or 0 if it is not UTF-8. mbrtowc() would make
 * the answer depend on the user's locale, and lets through what JSON forbids. */
static size_t decode(const unsigned char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static const char *escape(char *out, size_t size, const char *text, bool keep_controls)
{
    const char *last = out + size - 1;
    while (*text) {
        uint32_t code;
        size_t length = decode((const unsigned char *)text, &code);
        bool plain = length > 0 && (keep_controls || !steers_terminal(code));
        if ((plain ? length : ESCAPE_BYTES) > (size_t)(last - out))
            break;
        if (plain) {
            out = mempcpy(out, text, length);
            text += length;
        } else {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    *out = '\0';
    return text;
}

static char *escape_whole(const char *text, bool keep_controls)
{
    size_t size = ESCAPE_BYTES * strlen(text) + 1;
    char *out = must_alloc(size, 1);
    escape(out, size, text, keep_controls);
    return must_realloc(out, strlen(out) + 1, 1);
}

const char *text_escape(char *out, size_t size, const char *text)
{
    return escape(out, size, text, false);
}

char *text_escaped(const char *text)
{
    return escape_whole(text, false);
}

char *text_as_utf8(const char *text)
{
    return escape_whole(text, true);
}

void text_print(FILE *stream, const char *text)
{
    char part[512];
    while (*text) {
        text = text_escape(part, sizeof part, text);
        fputs(part, stream);
    }
}

bool text_is_terminal(FILE *stream)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

int text_columns(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static bool wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && text_is_terminal(stream);
}

static const char *const style_escapes[] = {
    [STYLE_PLAIN] = "\033[m",  [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",
    [STYLE_RED] = "\033[31m",  [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
    [STYLE_CYAN] = "\033[36m",
};

const char *text_style_on(FILE *stream, enum style style)
{
    return wants_colour(stream) ? style_escapes[style] : "";
}

const char *text_style(enum style style)
{
    /* Asked once, since tables ask for every cell, and a failed isatty() would spoil the errno of a
     * failed write. */
    static int colour = -1;
    if (colour < 0)
        colour = wants_colour(stdout);
    return colour ? style_escapes[style] : "";
}
