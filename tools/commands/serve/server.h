/* What each path answers with. Requests wait in a short queue, and are answered between reads. */
#ifndef TOOLS_COMMANDS_SERVE_SERVER_H
#define TOOLS_COMMANDS_SERVE_SERVER_H

#include "tools/analysis/live/run_follower.h"
#include "tools/commands/serve/address.h"
#include "tools/formats/format.h"

/* Reads the run as far as it goes. `page` has the filter, options and paths of the page. All three
 * must outlive the server. */
struct server *server_create(const struct address *address, struct run_follower *run,
                             const struct export_job *page);
/* Waits a moment, reads what is new, and answers the requests that are due. */
void server_step(struct server *server);
void server_destroy(struct server *server);

#endif
