/* Measures a process's resident set now and then, and when it says that it is exiting.
 *
 * The watcher thread takes the readings, because the encoder may be seconds behind, reading
 * symbols, and may not know of the latest mappings. They are queued until the encoder has come to
 * their time.
 */
#ifndef TOOLS_RECORDER_PAGES_RSS_READINGS_H
#define TOOLS_RECORDER_PAGES_RSS_READINGS_H

#include "encoder/recording.h"

struct rss_readings *rss_readings_create(struct recording *recording);
/* Once the recording knows its process, and before that is welcomed. */
void rss_readings_start(struct rss_readings *rss);
/* For the watcher: takes a reading. */
void rss_readings_take(struct rss_readings *rss);
/* For the worker that encodes: adds to the trace the readings that were taken before this time. */
void rss_readings_write(struct rss_readings *rss, uint64_t until_ns);
void rss_readings_destroy(struct rss_readings *rss);

#endif
