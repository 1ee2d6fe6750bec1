/* libmemgc-record's public functions, but for those of arenas.c, and MEMGC_TRACE. */
#include <memgc/record.h>

#include "base/geometric.h"
#include "base/sized.h"
#include "encoder/recording.h"
#include "runtime/host/host.h"
#include "runtime/producer/producer.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

const struct record_host *memgc_host_in_use(void)
{
    static const struct record_host *_Atomic found;
    const struct record_host *host = atomic_load_explicit(&found, memory_order_acquire);
    if (host)
        return host;

    /* dlsym() may call a malloc() of the program's own, which may call us. A weak reference would
     * not, but is bound to nothing when some executables are linked. */
    if (!producer_enter())
        return &memgc_host;
    KEEP_ERRNO;
    const struct record_host *(*preloaded)(void) = dlsym(RTLD_DEFAULT, "memgc_record_host_1");
    if (!preloaded)
        dlerror();
    producer_leave();
    host = preloaded ? preloaded() : &memgc_host;
    found = host;
    return host;
}

const struct sink *memgc_record_sink(void)
{
    return memgc_host_in_use()->sink;
}

int memgc_record_start(const char *path, const struct memgc_record_options *options)
{
    struct memgc_record_options known = {0};
    if (!path || (options && !sized_read(&known, sizeof known, options, sizeof known.size)))
        return -EINVAL;
    double rate = known.rate != 0 ? known.rate : GEOMETRIC_DEFAULT_RATE;
    if (!(rate > 0 && rate <= 1))
        return -EINVAL;
    return memgc_host_in_use()->start(path, rate, false);
}

int memgc_record_stop(void)
{
    return memgc_host_in_use()->stop();
}

void memgc_record_pause(void)
{
    memgc_host_in_use()->pause(true);
}

void memgc_record_resume(void)
{
    memgc_host_in_use()->pause(false);
}

int memgc_record_label(const char *key, const char *value)
{
    return memgc_host_in_use()->label(key, value);
}

int memgc_record_snapshot(void)
{
    return memgc_host_in_use()->snapshot();
}

__attribute__((constructor(102))) static void start_from_environment(void)
{
    const struct record_host *host = memgc_host_in_use();
    const char *path = secure_getenv("MEMGC_TRACE");
    if (!path || !*path)
        return;
    memgc_warning_prepare();
    int error = host->start(path, geometric_probe_rate(), true);
    if (error == -EALREADY)
        memgc_warning("MEMGC_TRACE is ignored, since this process is being recorded already");
    else if (error)
        memgc_warning("cannot write MEMGC_TRACE=%s: %s", path, memgc_recording_strerror(error));

    /* A program that this one executes would replace the trace with its own. */
    unsetenv("MEMGC_TRACE");
}
