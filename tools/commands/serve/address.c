#include "tools/commands/serve/address.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

enum { HIGHEST_PORT = 65535 };

struct endpoint {
    char host[NI_MAXHOST]; /* without brackets */
    const char *port;      /* NULL if there is none */
};

/* Takes NAME, NAME:PORT, [IPV6] and [IPV6]:PORT. */
static bool split(const char *text, struct endpoint *endpoint)
{
    bool is_bracketed = *text == '[';
    text += is_bracketed;
    size_t length = strcspn(text, is_bracketed ? "]" : ":");
    if (length >= sizeof endpoint->host || (is_bracketed && text[length] != ']'))
        return false;
    snprintf(endpoint->host, sizeof endpoint->host, "%.*s", (int)length, text);
    const char *rest = text + length + is_bracketed;
    endpoint->port = *rest ? rest + 1 : NULL;
    return !*rest || (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")] &&
                      strtoul(rest + 1, NULL, 10) <= HIGHEST_PORT);
}

enum host_kind { HOST_NAME, HOST_LOOPBACK, HOST_OTHER_ADDRESS };

static enum host_kind kind_of(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ? HOST_LOOPBACK
                                                                      : HOST_OTHER_ADDRESS;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) ? HOST_LOOPBACK : HOST_OTHER_ADDRESS;
    return HOST_NAME;
}

static int open_socket(const struct endpoint *endpoint, const char *text)
{
    struct addrinfo *found;
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    int error =
        getaddrinfo(*endpoint->host ? endpoint->host : NULL, endpoint->port, &hints, &found);
    if (error)
        cli_fatal("cannot listen on %s: %s", text, gai_strerror(error));
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        cli_fatal("cannot listen on %s: %m", text);
    freeaddrinfo(found);
    return fd;
}

void address_listen(struct address *address, const char *text)
{
    struct endpoint endpoint;
    if (!split(text, &endpoint) || !endpoint.port)
        cli_usage_error("--listen takes HOST:PORT, such as 127.0.0.1:6061 or [::1]:6061, not '%s'",
                        text);
    address->socket = open_socket(&endpoint, text);

    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(address->socket, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        cli_fatal("cannot listen on %s: %m", text);
    address->url = must_format(strchr(host, ':') ? "http://[%s]:%s/" : "http://%s:%s/", host, port);
    address->is_loopback = kind_of(host) == HOST_LOOPBACK;

    intern_text(&address->names, "localhost");
    if (*endpoint.host)
        intern_text(&address->names, endpoint.host);
    struct utsname machine;
    if (!address->is_loopback && uname(&machine) == 0)
        intern_text(&address->names, machine.nodename);
}

void address_allow(struct address *address, const char *host)
{
    struct endpoint endpoint;
    if (!split(host, &endpoint) || !*endpoint.host)
        cli_usage_error("--allow-host takes the name of a host, not '%s'", host);
    intern_text(&address->names, endpoint.host);
}

/* The port is not compared, since a tunnel may lead here from any. */
bool address_answers_to(const struct address *address, const char *host)
{
    struct endpoint endpoint;
    if (!split(host, &endpoint))
        return false;
    for (uint32_t i = 0; i < address->names.count; i++)
        if (strcasecmp(endpoint.host, interned_key(&address->names, i)) == 0)
            return true;
    enum host_kind kind = kind_of(endpoint.host);
    return kind == HOST_LOOPBACK || (kind == HOST_OTHER_ADDRESS && !address->is_loopback);
}

void address_free(struct address *address)
{
    interner_free(&address->names);
    free(address->url);
}
