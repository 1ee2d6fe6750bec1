/* For each NAME in probes.def, probe_NAME(...) fires the probe and probe_NAME_enabled() says
 * whether a tracer is attached to it. Without ENABLE_SDT both compile to nothing.
 *
 * The provider is memgc, unless SDT_PROVIDER is defined before this file is included.
 */
#ifndef SDT_PROBES_H
#define SDT_PROBES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef SDT_PROVIDER
#define SDT_PROVIDER memgc
#endif

#ifdef ENABLE_SDT

/* Tracers misread some of the memory operands that compilers choose, so arguments go in
 * registers. */
#define STAP_SDT_ARG_CONSTRAINT r
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#include <sys/sdt.h>

#define SDT_PASTE(provider, name) provider##_##name##_semaphore
#define SDT_SEMAPHORE(provider, name) SDT_PASTE(provider, name)

/* A tracer cannot take a page fault, so a string that the program has never read would be lost to
 * it. Strings are among a probe's first five arguments. */
static inline void sdt_touch(const char *text)
{
    if (text)
        (void)*(const volatile char *)text;
}

#define SDT_TOUCH(value) sdt_touch(_Generic((value), const char * : (value), default : NULL))
#define SDT_TOUCH_ALL(a, b, c, d, e, ...) \
    (SDT_TOUCH(a), SDT_TOUCH(b), SDT_TOUCH(c), SDT_TOUCH(d), SDT_TOUCH(e))

/* A semaphore is weak and hidden, so each executable or library has exactly one. */
#define PROBE(name, parameters, ...)                                                               \
    __attribute__((weak, used, visibility("hidden"),                                               \
                   section(".probes"))) volatile unsigned short SDT_SEMAPHORE(SDT_PROVIDER, name); \
    static inline bool probe_##name##_enabled(void)                                                \
    {                                                                                              \
        return __builtin_expect(SDT_SEMAPHORE(SDT_PROVIDER, name) != 0, 0);                        \
    }                                                                                              \
    __attribute__((always_inline)) static inline void probe_##name parameters                      \
    {                                                                                              \
        if (probe_##name##_enabled())                                                              \
            SDT_TOUCH_ALL(__VA_ARGS__, 0, 0, 0, 0);                                                \
        STAP_PROBEV(SDT_PROVIDER, name, __VA_ARGS__);                                              \
    }

#else

static inline void sdt_ignore(int first, ...)
{
    (void)first;
}

#define PROBE(name, parameters, ...)                \
    static inline bool probe_##name##_enabled(void) \
    {                                               \
        return false;                               \
    }                                               \
    static inline void probe_##name parameters      \
    {                                               \
        if (false)                                  \
            sdt_ignore(0, __VA_ARGS__);             \
    }

#endif

#include "sdt/probes.def"
#undef PROBE

#endif
