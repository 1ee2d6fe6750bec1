/* Tells every process of a recording that one of them has timed out waiting for the recorder, so
 * that the others need not wait too.
 *
 * The flag is the name of an abstract socket. Whoever raises it sends that socket to the recorder,
 * and the message keeps it open. So the flag outlasts the process that raised it, and is cleared
 * as soon as the recorder reads its messages again, or dies.
 *
 * These never wait. They change errno, and are cancellation points.
 */
#ifndef CHANNEL_STALL_FLAG_H
#define CHANNEL_STALL_FLAG_H

#include "channel/handshake.h"

void memgc_stall_flag_raise(const struct invitation *invitation);
bool memgc_stall_flag_is_up(const struct invitation *invitation);

#endif
