/* What can be learnt of another process's descriptors. The process notices none of it. */
#ifndef TOOLS_TARGET_DESCRIPTOR_H
#define TOOLS_TARGET_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/types.h>
#include <termios.h>

/* Zeros if it is closed. */
struct stat descriptor_status(pid_t thread, int descriptor);

bool descriptor_blocks(pid_t thread, int descriptor);

/* An option of level SOL_SOCKET that is an int; 0 if it is no socket. */
int descriptor_socket_option(pid_t thread, int descriptor, int option);

/* `direction` is POLLIN or POLLOUT. Returns false unless it is a socket with that timeout. */
bool descriptor_socket_timeout(pid_t thread, int descriptor, short direction,
                               struct timeval *timeout);

/* The settings that govern its reads. Returns false unless it is a terminal. */
bool descriptor_terminal_settings(pid_t thread, int descriptor, struct termios *settings);

#endif
