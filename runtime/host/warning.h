/* The last resort for telling the user something, where no recorder can. */
#ifndef RUNTIME_HOST_WARNING_H
#define RUNTIME_HOST_WARNING_H

/* Notes which file standard error is. */
void memgc_warning_prepare(void);

/* Prints a line on standard error, unless the program has put another file in its place. It takes
 * none of stdio's locks. */
void memgc_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
