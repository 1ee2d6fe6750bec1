/* The memory of a channel, as the recorder holds it. Only the main thread calls these: when that
 * ends, however it does, the kernel marks every channel, and the processes stop sending. */
#ifndef TOOLS_RECORDER_SHARED_CHANNEL_H
#define TOOLS_RECORDER_SHARED_CHANNEL_H

#include "channel/messages.h"

/* Returns a descriptor for the process to map, which the caller closes, or -errno. */
int shared_channel_create(struct channel **out);
void shared_channel_destroy(struct channel *channel);

#endif
