/* Where the server listens, and the names that it answers to.
 *
 * A web page can point a name of its own at this machine, and then read whatever answers there.
 * Its requests carry that name in their Host header, so only known names are answered.
 */
#ifndef TOOLS_COMMANDS_SERVE_ADDRESS_H
#define TOOLS_COMMANDS_SERVE_ADDRESS_H

#include "tools/support/map.h"

#include <stdbool.h>

/* Start with zeros. */
struct address {
    int socket;
    bool is_loopback;
    char *url;
    struct interner names;
};

/* Listens on HOST:PORT, or exits with a message. */
void address_listen(struct address *address, const char *text);
/* Both take a host, with or without a port. */
void address_allow(struct address *address, const char *host);
bool address_answers_to(const struct address *address, const char *host);
/* Leaves the socket open. */
void address_free(struct address *address);

#endif
