/* The flight recorder: keeps a recording's file within a size, for as long as the program runs.
 *
 * Well before the file is full, its recent part and every older block that is still live are copied
 * to a draft. The encoder goes on writing to the file, and the copy follows it there. Once the copy
 * has caught up, the draft takes the file's name. So the name always stands for a valid trace.
 *
 * The copy advances in small steps between messages, in proportion to the room that they use up,
 * and whenever there are none. So it ends before the room does, and never keeps the program waiting
 * long.
 */
#ifndef TOOLS_RECORDER_FLIGHT_FLIGHT_H
#define TOOLS_RECORDER_FLIGHT_FLIGHT_H

#include "encoder/recording.h"
#include "tools/recorder/lock_holder.h"

enum { FLIGHT_LEAST_BYTES = 64 * 1024 };

/* Whether a new file can take this one's place. */
bool flight_can_replace(const struct output_file *file);

/* The calls below need the recording's file to be open. A failure ends the recording, and leaves
 * its file as it is. `locks` are that file's. */
struct flight *flight_create(struct recording *recording, struct lock_holder *locks,
                             uint64_t max_bytes);
/* After each message: does the work that is due. */
void flight_keep_pace(struct flight *flight);
/* At the end of a turn: does a little more, and returns whether any is left. */
bool flight_work_ahead(struct flight *flight);
/* Discards the draft. `flight` may be NULL. */
void flight_destroy(struct flight *flight);

#endif
