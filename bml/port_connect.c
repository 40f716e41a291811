/* Reading a port's name, and calling the port. */
#include "bml/port_call.h"
#include "opal/sys/host.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCANNED_WORD "%16" SCNx64

struct callee {
    struct tcp_address address;
    size_t count;
    uint64_t host;
};

static bool read_address(const char *text, size_t length, struct tcp_port *port)
{
    char ip[INET6_ADDRSTRLEN];
    bool is_v6 = *text == '[';
    const char *colon = memrchr(text, ':', length);
    ptrdiff_t ip_length = colon ? colon - text - 2 * is_v6 : -1;
    if (ip_length <= 0 || (size_t)ip_length >= sizeof ip)
        return false;
    snprintf(ip, sizeof ip, "%.*s", (int)ip_length, text + is_v6);
    char *end;
    unsigned long number = strtoul(colon + 1, &end, 10);
    *port = (struct tcp_port){.ip_version = is_v6 ? 6 : 4, .number = (uint16_t)number};
    if (end != text + length || !number || number > UINT16_MAX ||
        inet_pton(is_v6 ? AF_INET6 : AF_INET, ip, port->ip) != 1)
        return false;
    port->is_loopback = is_v6 ? strcmp(ip, "::1") == 0 : port->ip[0] == IN_LOOPBACKNET;
    return true;
}

/* A name that has been through a file or Fortran may have blanks around it. */
static bool read_name(const char *name, struct callee *callee)
{
    struct tcp_address *address = &callee->address;
    int length = 0;
    // NOLINTNEXTLINE(cert-err34-c): 16 digits cannot overflow
    sscanf(name, " tern:" SCANNED_WORD SCANNED_WORD SCANNED_WORD SCANNED_WORD ":" SCANNED_WORD "%n",
           &address->hello.words[0], &address->hello.words[1], &address->reply.words[0],
           &address->reply.words[1], &callee->host, &length);
    const char *next = name + length;
    for (callee->count = 0; length && *next == ',' && callee->count < TCP_MAX_PORTS;) {
        size_t bytes = strcspn(++next, ", \t\r\n");
        if (!read_address(next, bytes, &address->ports[callee->count++]))
            return false;
        next += bytes;
    }
    return callee->count && !next[strspn(next, " \t\r\n")];
}

/* Loopback is for this host, and the last resort for what may be another. */
static size_t dial(const struct callee *callee, uint64_t timeout, struct call calls[])
{
    const struct tcp_port *ports = callee->address.ports;
    size_t loopbacks = 0, count = 0;
    for (size_t i = 0; i < callee->count; i++)
        loopbacks += ports[i].is_loopback;
    bool by_loopback = loopbacks && (loopbacks == callee->count || callee->host == host_identity());
    for (size_t i = 0; i < callee->count; i++) {
        if (ports[i].is_loopback != by_loopback)
            continue;
        union tcp_sockaddr address;
        socklen_t length = tcp_sockaddr_of(&ports[i], &address);
        int socket = tcp_socket_for(&ports[i], &(struct tcp_settings){0});
        if (socket < 0)
            continue;
        tune(socket, timeout);
        if (connect(socket, &address.any, length) == 0 || errno == EINPROGRESS)
            calls[count++] = (struct call){.socket = socket};
        else
            close(socket);
    }
    return count;
}

static enum tern_status advance_call(const struct callee *callee, struct call *call,
                                     struct pollfd *watched)
{
    if (!watched->revents)
        return TERN_PENDING;
    if (watched->events == POLLIN) {
        enum tern_status status = hear_secret(call, callee->address.reply);
        return status != TERN_OK || say(call->socket, "", 1) ? status : TERN_FAILED;
    }
    watched->events = POLLIN;
    return say(call->socket, &callee->address.hello, sizeof callee->address.hello) ? TERN_PENDING
                                                                                   : TERN_FAILED;
}

enum tern_status port_connect(const char *name, uint64_t timeout, struct port_waiter *waiter,
                              int *socket)
{
    struct callee callee;
    if (!read_name(name, &callee))
        return status_fail(TERN_NOT_FOUND, "\"%.40s\" is not a name from Tern's MPI_Open_port",
                           name);
    struct call calls[TCP_MAX_PORTS];
    struct pollfd watched[TCP_MAX_PORTS];
    size_t count = dial(&callee, timeout, calls), open = count;
    int error = errno;
    for (size_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){calls[i].socket, POLLOUT, 0};
    enum tern_status status = TERN_PENDING;
    while (open && status == TERN_PENDING && (status = waiter->check(waiter)) == TERN_PENDING) {
        poll(watched, count, TURN_MILLISECONDS);
        for (size_t i = 0; i < count && status == TERN_PENDING; i++) {
            enum tern_status result = advance_call(&callee, &calls[i], &watched[i]);
            if (result == TERN_PENDING)
                continue;
            error = errno;
            if (result == TERN_OK)
                *socket = calls[i].socket, status = TERN_OK;
            else
                close(calls[i].socket);
            watched[i].fd = -1;
            open--;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (watched[i].fd >= 0)
            close(watched[i].fd);
    if (status != TERN_PENDING)
        return status;
    return status_fail(TERN_NOT_FOUND, "the port is closed, or cannot be reached, at %.200s: %s",
                       strchr(name, ',') + 1, sockets_explain(error).text);
}
