#include "tools/commands/serve/http.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_CONNECTIONS = 64,
    REQUEST_BYTES = 32 * 1024, /* libmicrohttpd refuses a request that does not fit */
    REQUEST_MS = 5000,
    REPLY_MS = 60000,
};

#define NEVER UINT64_MAX
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct exchange {
    struct MHD_Connection *connection; /* NULL while the place is free */
    int socket;
    uint64_t deadline_ms;
    bool is_suspended;
    unsigned status; /* 0 until there is a reply */
    struct MHD_Response *response;
};

struct http {
    struct MHD_Daemon *daemon;
    const struct address *address;
    http_handler *handler;
    void *context;
    struct exchange exchanges[MAX_CONNECTIONS];
};

static uint64_t now_ms(void)
{
    return monotonic_ns() / 1000000;
}

static struct exchange *find_exchange(struct http *http, const struct MHD_Connection *connection)
{
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        if (http->exchanges[i].connection == connection)
            return &http->exchanges[i];
    return NULL;
}

/* At its own limit the library would leave a client waiting, and this closes on it at once. */
static enum MHD_Result admit(void *http, const struct sockaddr *peer, socklen_t size)
{
    (void)peer, (void)size;
    return find_exchange(http, NULL) ? MHD_YES : MHD_NO;
}

static void note_connection(void *http, struct MHD_Connection *connection, void **unused,
                            enum MHD_ConnectionNotificationCode code)
{
    (void)unused;
    bool is_new = code == MHD_CONNECTION_NOTIFY_STARTED;
    struct exchange *exchange = find_exchange(http, is_new ? NULL : connection);
    if (!exchange)
        return;
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    *exchange = (struct exchange){0};
    if (is_new) {
        exchange->connection = connection;
        exchange->socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        exchange->deadline_ms = now_ms() + REQUEST_MS;
    }
}

const char *http_parameter(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

static const char *http_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool http_is_abandoned(const struct exchange *exchange)
{
    return poll(&(struct pollfd){.fd = exchange->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

static void reply(struct exchange *exchange, unsigned status, const char *type,
                  struct MHD_Response *response)
{
    MHD_add_response_header(must(response), MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cross-Origin-Resource-Policy", "same-origin");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    exchange->status = status;
    exchange->response = response;
    exchange->deadline_ms = now_ms() + REPLY_MS;
    if (exchange->is_suspended)
        MHD_resume_connection(exchange->connection);
    exchange->is_suspended = false;
}

void http_reply_text(struct exchange *exchange, unsigned status, const char *text)
{
    reply(exchange, status, PLAIN_TEXT,
          MHD_create_response_from_buffer(strlen(text), (char *)text, MHD_RESPMEM_MUST_COPY));
}

void http_reply_bytes(struct exchange *exchange, const char *type, char *bytes, size_t size)
{
    reply(exchange, MHD_HTTP_OK, type,
          MHD_create_response_from_buffer(size, bytes, MHD_RESPMEM_MUST_FREE));
}

void http_reply_file(struct exchange *exchange, const char *type, int descriptor, const char *tag)
{
    struct stat status;
    int copy = fstat(descriptor, &status) == 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        http_reply_text(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "too many files are open\n");
        return;
    }
    struct MHD_Response *response = must(MHD_create_response_from_fd64(status.st_size, copy));
    MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, tag);
    const char *known = http_header(exchange, MHD_HTTP_HEADER_IF_NONE_MATCH);
    reply(exchange, known && strcmp(known, tag) == 0 ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK, type,
          response);
}

static bool has_body(const struct exchange *exchange)
{
    const char *length = http_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return (length && strcmp(length, "0") != 0) ||
           http_header(exchange, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static void judge(struct http *http, struct exchange *exchange, const char *path,
                  const char *method)
{
    const char *host = http_header(exchange, MHD_HTTP_HEADER_HOST);
    if (!host || !address_answers_to(http->address, host))
        http_reply_text(exchange, MHD_HTTP_FORBIDDEN,
                        "the Host header is not a name of this server; --allow-host adds one\n");
    else if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        http_reply_text(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served\n");
    else if (has_body(exchange))
        http_reply_text(exchange, MHD_HTTP_BAD_REQUEST, "a request may have no body\n");
    else
        http->handler(http->context, exchange, path);
}

/* Called when the headers have come, and again when the connection is resumed. */
static enum MHD_Result take_request(void *http, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *body,
                                    size_t *body_size, void **unused)
{
    (void)version, (void)body, (void)body_size, (void)unused;
    struct exchange *exchange = find_exchange(http, connection);
    if (!exchange)
        return MHD_NO;
    if (exchange->status == 0)
        judge(http, exchange, path, method);
    if (exchange->status != 0)
        return MHD_queue_response(connection, exchange->status, exchange->response);
    exchange->deadline_ms = NEVER;
    exchange->is_suspended = true;
    MHD_suspend_connection(connection);
    return MHD_YES;
}

struct http *http_start(const struct address *address, http_handler *handler, void *context)
{
    struct http *http = must_alloc(1, sizeof *http);
    *http = (struct http){.address = address, .handler = handler, .context = context};
    /* clang-format off */
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, admit, http, take_request, http,
        MHD_OPTION_LISTEN_SOCKET, address->socket,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, http,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES,
        MHD_OPTION_END);
    /* clang-format on */
    if (!http->daemon)
        cli_fatal("cannot start the server: %m");
    return http;
}

void http_stop(struct http *http)
{
    MHD_run(http->daemon);
    MHD_stop_daemon(http->daemon);
    free(http);
}

void http_wait(struct http *http, int milliseconds)
{
    MHD_run_wait(http->daemon, milliseconds);
    /* The library's own timeout starts again with each byte, so a slow client would never time out.
     */
    uint64_t clock_ms = now_ms();
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        if (http->exchanges[i].connection && http->exchanges[i].deadline_ms < clock_ms)
            shutdown(http->exchanges[i].socket, SHUT_RDWR);
}
