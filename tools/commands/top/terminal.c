#include "tools/commands/top/terminal.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/text.h"

#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

enum { HELD_TAIL_BYTES = 16384, ESCAPE_DELAY_MS = 50 };

static SCREEN *screen;
static FILE *held;
static int real_stderr = -1;
static bool has_tints;

/* endwin() is not safe in a handler, but the process is lost already and the terminal is not. */
static void on_crash(int number)
{
    endwin(); /* NOLINT(bugprone-signal-handler) */
    raise(number);
}

static void restore_on_any_exit(void)
{
    static const int numbers[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    atexit(terminal_close);
}

static void hold_output(void)
{
    held = tmpfile();
    if (held == NULL)
        cli_fatal("cannot make a temporary file: %m");
    fcntl(fileno(held), F_SETFD, FD_CLOEXEC);
    fcntl(fileno(held), F_SETFL, O_APPEND);
    if (isatty(STDERR_FILENO)) {
        real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(fileno(held), STDERR_FILENO);
    }
}

static void release_output(void)
{
    if (real_stderr != -1)
        dup2(real_stderr, STDERR_FILENO);
    char buffer[BUFSIZ];
    ssize_t bytes;
    for (off_t at = 0; (bytes = pread(fileno(held), buffer, sizeof buffer, at)) > 0; at += bytes)
        fwrite(buffer, 1, bytes, stdout);
    fflush(stdout);
}

static void set_up_tints(void)
{
    has_tints =
        *text_style(STYLE_CYAN) != '\0' && start_color() == OK && use_default_colors() == OK;
    if (has_tints) {
        init_pair(TINT_MEMORY, COLOR_CYAN, -1);
        init_pair(TINT_PAUSES, COLOR_YELLOW, -1);
    }
}

bool terminal_open(void)
{
    if (!text_is_terminal(stdout))
        return false;
    /* Standard input may be the command's data. */
    FILE *keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    setlocale(LC_CTYPE, "");
    screen = keys != NULL ? newterm(NULL, stdout, keys) : NULL;
    if (screen == NULL)
        return false;

    restore_on_any_exit();
    hold_output();
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    set_up_tints();
    return true;
}

void terminal_close(void)
{
    if (screen == NULL)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
    if (held != NULL)
        release_output();
}

int terminal_held_output(void)
{
    return fileno(held);
}

char *terminal_read_held(void)
{
    char *text = must_alloc(HELD_TAIL_BYTES + 1, 1);
    struct stat status;
    off_t size = fstat(fileno(held), &status) == 0 ? status.st_size : 0;
    off_t start = size > HELD_TAIL_BYTES ? size - HELD_TAIL_BYTES : 0;
    ssize_t bytes = pread(fileno(held), text, HELD_TAIL_BYTES, start);
    for (ssize_t i = 0; i < bytes; i++) {
        if (text[i] == '\0' || text[i] == '\t')
            text[i] = ' ';
    }
    return text;
}

int terminal_key(int timeout_ms)
{
    timeout(timeout_ms);
    return getch();
}

void terminal_draw(int row, attr_t attributes, const char *text)
{
    if (move(row, 0) == ERR)
        return;
    attrset(attributes);
    mbstate_t state = {0};
    int column = 0;
    while (*text != '\0') {
        wchar_t character;
        size_t bytes = mbrtowc(&character, text, MB_CUR_MAX, &state);
        if (bytes > MB_CUR_MAX || wcwidth(character) < 0) {
            state = (mbstate_t){0};
            character = L'?';
            bytes = 1;
        }
        if (column + wcwidth(character) > COLS)
            break;
        column += wcwidth(character);
        addnwstr(&character, 1);
        text += bytes;
    }
    for (; column < COLS; column++)
        addch(' ');
    if (*text != '\0')
        mvaddstr(row, COLS - 1, terminal_has_unicode() ? "…" : ">");
    attrset(A_NORMAL);
}

bool terminal_has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

attr_t terminal_tint(enum tint tint)
{
    return has_tints ? COLOR_PAIR(tint) : A_NORMAL;
}
