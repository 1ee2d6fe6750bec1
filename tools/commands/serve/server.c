#include "tools/commands/serve/server.h"

#include "base/clock.h"
#include "tools/analysis/live/run_profile.h"
#include "tools/commands/serve/http.h"
#include "tools/commands/serve/page.h"
#include "tools/formats/metrics.h"
#include "tools/formats/pprof.h"
#include "tools/support/memory.h"
#include "tools/support/units.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_REQUESTS = 16,
    MAX_SLOW_REQUESTS = 6, /* of spans, and of pages, so that a scrape always finds a place */
    DEFAULT_CPU_SECONDS = 30,
    MAX_SECONDS = 3600,
    IDLE_MS = 100,
    BUSY_MS = 20,       /* while a request waits */
    CATCH_UP_MS = 2000, /* the most that a request waits for traces to be read */
};

#define MS UINT64_C(1000000)

/* Pyroscope's default limits. */
static const struct profile_cap store_cap = {.stacks = 16000, .bytes = 4 << 20};

enum route { ROUTE_PAGE, ROUTE_DATA, ROUTE_METRICS, ROUTE_HEAP, ROUTE_ALLOCS, ROUTE_CPU, ROUTES };

static const char *const paths[ROUTES] = {
    [ROUTE_PAGE] = "/",
    [ROUTE_DATA] = "/data",
    [ROUTE_METRICS] = "/metrics",
    [ROUTE_HEAP] = "/debug/pprof/heap",
    [ROUTE_ALLOCS] = "/debug/pprof/allocs",
    [ROUTE_CPU] = "/debug/pprof/profile",
};

static const char directory[] = "/                                the page\n"
                                "/metrics                         for Prometheus\n"
                                "/debug/pprof/heap[?seconds=N]    live memory\n"
                                "/debug/pprof/allocs[?seconds=N]  allocation\n"
                                "/debug/pprof/profile?seconds=N   CPU time\n";

struct queued_request {
    struct exchange *exchange; /* NULL while the place is free */
    enum route route;
    uint64_t seconds;  /* of a span; else 0 */
    uint64_t asked_ns; /* or when its span began */
    bool has_span;
    struct run_span span;
};

struct server {
    struct http *http;
    struct run_profile profile;
    struct page page;
    struct queued_request requests[MAX_REQUESTS];
    uint64_t update_due_ns;
};

static bool is_for_page(const struct queued_request *request)
{
    return request->route <= ROUTE_DATA;
}

/* Returns why the parameters are refused, or NULL. Go's `gc` has no meaning here. */
static const char *read_parameters(struct queued_request *request)
{
    if (request->route < ROUTE_HEAP)
        return NULL;
    const char *debug = http_parameter(request->exchange, "debug");
    if (debug && *debug && strcmp(debug, "0") != 0)
        return "profiles have no text form; go tool pprof -raw prints one\n";
    const char *seconds = http_parameter(request->exchange, "seconds");
    bool is_count = seconds && parse_count(seconds, &request->seconds) && request->seconds > 0;
    if (!is_count && request->route == ROUTE_CPU)
        request->seconds = DEFAULT_CPU_SECONDS;
    else if ((seconds && *seconds && !is_count) || request->seconds > MAX_SECONDS)
        return "seconds must be a whole number from 1 to 3600\n";
    return NULL;
}

static struct queued_request *find_place(struct server *server,
                                         const struct queued_request *request)
{
    struct queued_request *place = NULL;
    size_t alike = 0;
    for (struct queued_request *other = server->requests; other < server->requests + MAX_REQUESTS;
         other++) {
        if (!other->exchange)
            place = other;
        else
            alike += (request->seconds && other->seconds) ||
                     (is_for_page(request) && is_for_page(other));
    }
    return alike < MAX_SLOW_REQUESTS ? place : NULL;
}

static void take_request(void *server, struct exchange *exchange, const char *path)
{
    struct queued_request request = {.exchange = exchange, .asked_ns = monotonic_ns()};
    while (request.route < ROUTES && strcmp(path, paths[request.route]) != 0)
        request.route++;
    if (request.route == ROUTES) {
        bool is_index = strcmp(path, "/debug/pprof/") == 0;
        http_reply_text(exchange, is_index ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, directory);
        return;
    }
    const char *refusal = read_parameters(&request);
    struct queued_request *place = find_place(server, &request);
    if (refusal)
        http_reply_text(exchange, MHD_HTTP_BAD_REQUEST, refusal);
    else if (!place)
        http_reply_text(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "too many requests are waiting\n");
    else
        *place = request;
}

static void catch_up(struct server *server, uint64_t until_ns)
{
    do
        run_profile_update(&server->profile);
    while (server->profile.run->total.is_behind && monotonic_ns() < until_ns);
    server->update_due_ns = monotonic_ns() + IDLE_MS * MS;
}

/* As in Go, a CPU profile is dated at its start, and the others at their end. */
static void write_profile(struct server *server, struct queued_request *request, FILE *out)
{
    const struct analysis *total = server->profile.run->total.analysis;
    struct pprof_header header = {
        .by = request->route == ROUTE_CPU    ? MEASURE_CPU
              : request->route == ROUTE_HEAP ? MEASURE_LIVE
                                             : MEASURE_ALLOCATED,
        .program = total->file.info.executable ? total->file.info.executable : "",
        .time_us = clock_read_ns(CLOCK_REALTIME) / 1000,
        .duration_us = request->has_span ? (monotonic_ns() - request->asked_ns) / 1000 : 0,
        .drops = total->summary.drops};
    if (request->route == ROUTE_CPU)
        header.time_us -= header.duration_us;
    if (request->has_span)
        run_profile_end(&server->profile, &request->span);
    struct capped_profile capped =
        request->has_span ? request->span.capped : run_profile_heap(&server->profile);
    pprof_write(out, &capped.sum, &header);
    capped_profile_free(&capped);
}

static void answer_scrape(struct server *server, struct queued_request *request)
{
    char *bytes;
    size_t size;
    FILE *out = must(open_memstream(&bytes, &size));
    bool is_metrics = request->route == ROUTE_METRICS;
    if (is_metrics)
        metrics_write(out, server->profile.run);
    else
        write_profile(server, request, out);
    fclose(out);
    http_reply_bytes(request->exchange,
                     is_metrics ? METRICS_CONTENT_TYPE : "application/octet-stream", must(bytes),
                     size);
    request->exchange = NULL;
}

static void refuse(struct server *server, struct queued_request *request, const char *why)
{
    if (request->has_span) {
        run_profile_end(&server->profile, &request->span);
        capped_profile_free(&request->span.capped);
    }
    http_reply_text(request->exchange, MHD_HTTP_SERVICE_UNAVAILABLE, why);
    request->exchange = NULL;
}

static void attend_to_page(struct server *server, struct queued_request *request)
{
    bool is_data = request->route == ROUTE_DATA;
    const struct page_copy *copy =
        page_get(&server->page, is_data ? PAGE_DATA : PAGE_SERVED, request->asked_ns);
    if (copy && copy->descriptor < 0) {
        refuse(server, request, "there is no trace that can be read yet\n");
    } else if (copy) {
        http_reply_file(request->exchange,
                        is_data ? "application/json" : "text/html; charset=utf-8", copy->descriptor,
                        copy->tag);
        request->exchange = NULL;
    }
}

static void attend_to(struct server *server, struct queued_request *request)
{
    /* A client may close its half of the connection and still expect a quick answer. */
    uint64_t waited_ns = monotonic_ns() - request->asked_ns;
    if (request->seconds && http_is_abandoned(request->exchange)) {
        refuse(server, request, "the connection was closed\n");
    } else if (is_for_page(request)) {
        attend_to_page(server, request);
    } else if (request->seconds && !request->has_span) {
        catch_up(server, request->asked_ns + CATCH_UP_MS * MS);
        run_profile_begin(&server->profile, &request->span, request->route == ROUTE_CPU);
        request->has_span = true;
        request->asked_ns = monotonic_ns();
    } else if (waited_ns >= request->seconds * 1000 * MS) {
        catch_up(server, request->asked_ns + (request->seconds * 1000 + CATCH_UP_MS) * MS);
        answer_scrape(server, request);
    }
}

void server_step(struct server *server)
{
    int wait_ms = IDLE_MS;
    page_collect(&server->page);
    for (size_t i = 0; i < MAX_REQUESTS; i++) {
        if (server->requests[i].exchange) {
            attend_to(server, &server->requests[i]);
            wait_ms = server->requests[i].exchange && wait_ms ? BUSY_MS : 0;
        }
    }
    const struct trace_follower *total = &server->profile.run->total;
    if (total->is_behind || (wait_ms && monotonic_ns() >= server->update_due_ns))
        catch_up(server, 0);
    http_wait(server->http, total->is_behind ? 0 : wait_ms);
}

struct server *server_create(const struct address *address, struct run_follower *run,
                             const struct export_job *page)
{
    struct server *server = must_alloc(1, sizeof *server);
    server->page.job = *page;
    run_profile_init(&server->profile, run, &pprof_format, store_cap);
    /* A scraper would take what is read later for a burst of allocation. */
    catch_up(server, UINT64_MAX);
    server->http = http_start(address, take_request, server);
    return server;
}

void server_destroy(struct server *server)
{
    for (size_t i = 0; i < MAX_REQUESTS; i++)
        if (server->requests[i].exchange)
            refuse(server, &server->requests[i], "the server is stopping\n");
    http_stop(server->http);
    page_free(&server->page);
    run_profile_free(&server->profile);
    free(server);
}
