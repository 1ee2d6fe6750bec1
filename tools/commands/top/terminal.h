/* Takes the terminal over, and gives it back however the program ends.
 *
 * Meanwhile, what would have been written to it is held in a file, and is written out afterwards.
 */
#ifndef TOOLS_COMMANDS_TOP_TERMINAL_H
#define TOOLS_COMMANDS_TOP_TERMINAL_H

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdbool.h>

/* Returns false, having changed nothing, if standard output is not a terminal that can do it. */
bool terminal_open(void);
void terminal_close(void);

/* The file that holds output back. */
int terminal_held_output(void);
/* The last part of that, in a new string. */
char *terminal_read_held(void);

/* Waits for a key, and returns ERR if none came. */
int terminal_key(int timeout_ms);

/* Draws as much of `text` as fits in the line, with a mark if it is cut, and fills the rest. */
void terminal_draw(int row, attr_t attributes, const char *text);

bool terminal_has_unicode(void);

enum tint { TINT_MEMORY = 1, TINT_PAUSES };

/* A_NORMAL where there is no colour, or NO_COLOR is set. */
attr_t terminal_tint(enum tint tint);

#endif
