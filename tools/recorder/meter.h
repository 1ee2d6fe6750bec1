/* Measures a process's resident set now and then, and when it says that it is exiting.
 *
 * It has a thread of its own, because the encoder may be seconds behind, reading symbols or copying
 * a flight recorder's file. Readings wait until the encoder has come to their time.
 */
#ifndef TOOLS_RECORDER_METER_H
#define TOOLS_RECORDER_METER_H

#include "encoder/recording.h"

/* The recording has been started. Returns NULL, with errno set, if there is no thread to be had. */
struct meter *meter_start(struct recording *recording);

/* These are for the recording's thread, and take NULL for a meter with no readings. */

/* Adds to the trace the readings that were taken before this time. */
void meter_write(struct meter *meter, uint64_t until_ns);
/* Adds the rest, and frees the meter. */
void meter_stop(struct meter *meter);

#endif
