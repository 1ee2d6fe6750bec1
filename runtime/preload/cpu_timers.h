/* Samples the processor time of each thread, for `memgc record --cpu`. */
#ifndef RUNTIME_PRELOAD_CPU_TIMERS_H
#define RUNTIME_PRELOAD_CPU_TIMERS_H

#include <stdint.h>

/* Samples the calling thread and those that are created later; with 0, none. Call it once in each
 * process, the child of a fork included. */
void memgc_cpu_start(uint64_t period_ns);

/* Takes the signal back, with a notice, if glibc has claimed it for a thread that we did not see it
 * make. It costs nothing otherwise. */
void memgc_cpu_check_signal(void);

/* After memgc_cpu_start() in a running process: samples its other threads too. */
void memgc_cpu_find_threads(void);
void memgc_cpu_stop(void);

#endif
