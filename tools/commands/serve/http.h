/* HTTP on one thread, through libmicrohttpd, and the refusals that need no look at a trace.
 *
 * A connection carries one request. It has a few seconds to send that, and a limited time to take
 * the reply, so a slow client cannot keep its place.
 */
#ifndef TOOLS_COMMANDS_SERVE_HTTP_H
#define TOOLS_COMMANDS_SERVE_HTTP_H

#include "tools/commands/serve/address.h"

#include <microhttpd.h>

/* A request. It lasts until it has had its one reply, which may come after any number of waits. */
struct exchange;

typedef void http_handler(void *context, struct exchange *exchange, const char *path);

/* Takes the address's socket. The handler gets GET and HEAD requests that name a known host. */
struct http *http_start(const struct address *address, http_handler *handler, void *context);
/* Every request must have had its reply. */
void http_stop(struct http *http);
/* Does what can be done, after waiting for at most so long if that is nothing. */
void http_wait(struct http *http, int milliseconds);

/* NULL if it is absent. */
const char *http_parameter(const struct exchange *exchange, const char *name);
bool http_is_abandoned(const struct exchange *exchange);

void http_reply_text(struct exchange *exchange, unsigned status, const char *text);
/* Takes `bytes` over. */
void http_reply_bytes(struct exchange *exchange, const char *type, char *bytes, size_t size);
/* From a file of the server's own making. `tag` is its quoted ETag. */
void http_reply_file(struct exchange *exchange, const char *type, int descriptor, const char *tag);

#endif
