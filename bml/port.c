/* Opening a port, and accepting callers. */
#include "bml/port_call.h"
#include "btl/base/secret.h"
#include "opal/sys/host.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SILENT_CALLERS = 32 };

#define WORD "%016" PRIx64

struct bml_port {
    struct tcp_ports ports;
    pthread_mutex_t mutex; /* guards the callers */
    struct call callers[MOST_SILENT_CALLERS];
    size_t caller_count;
};

/* ---- The port ---- */

static PRINTF_LIKE(2, 3) void ignore_note(const struct btl_host *host, const char *format, ...)
{
    (void)host, (void)format;
}

/* Addresses that do not fit are left out. */
static void write_name(const struct tcp_ports *ports, char name[JOB_PORT_MAX])
{
    const struct tcp_address *own = &ports->address;
    size_t length = (size_t)snprintf(name, JOB_PORT_MAX, "tern:" WORD WORD WORD WORD ":" WORD,
                                     own->hello.words[0], own->hello.words[1], own->reply.words[0],
                                     own->reply.words[1], host_identity());
    for (size_t i = 0; i < ports->count; i++) {
        struct tcp_port_name address = tcp_port_name(&own->ports[i]);
        if (length + 1 + strlen(address.text) < JOB_PORT_MAX)
            length += (size_t)snprintf(name + length, JOB_PORT_MAX - length, ",%s", address.text);
    }
}

enum tern_status port_open(struct bml_port **opened, char name[JOB_PORT_MAX])
{
    struct tcp_settings settings;
    enum tern_status status = tcp_settings_read(&settings);
    if (status != TERN_OK)
        return status;
    struct bml_port *port = malloc(sizeof *port);
    if (!port)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *port = (struct bml_port){.mutex = PTHREAD_MUTEX_INITIALIZER};
    status =
        secret_draw(&port->ports.address, offsetof(struct tcp_address, ports))
            ? tcp_ports_open(&port->ports, &settings, true, &(struct btl_host){.note = ignore_note})
            : status_fail(TERN_FAILED, "cannot get random bytes: %s", strerror(errno));
    if (status != TERN_OK) {
        port_close(port);
        return status_fail(status, "cannot open a port: %s", status_text());
    }
    write_name(&port->ports, name);
    *opened = port;
    return TERN_OK;
}

void port_close(struct bml_port *port)
{
    tcp_ports_close(&port->ports);
    for (size_t i = 0; i < port->caller_count; i++)
        close(port->callers[i].socket);
    free(port);
}

/* ---- Accepting ---- */

static int take_caller(struct bml_port *port, size_t index)
{
    int socket = port->callers[index].socket;
    memmove(&port->callers[index], &port->callers[index + 1],
            (--port->caller_count - index) * sizeof *port->callers);
    return socket;
}

/* The first caller that has shown the secret; or -1. */
static int find_known_caller(struct bml_port *port)
{
    for (size_t i = 0; i < port->caller_count;) {
        enum tern_status status = hear_secret(&port->callers[i], port->ports.address.hello);
        if (status == TERN_OK)
            return take_caller(port, i);
        if (status == TERN_PENDING)
            i++;
        else
            close(take_caller(port, i));
    }
    return -1;
}

/* Takes one connection from each listener at most, so that waiting callers cost no descriptors.
 * Strangers that say nothing make way for newer callers. */
static enum tern_status admit_callers(struct bml_port *port)
{
    struct pollfd watched[TCP_MAX_PORTS + MOST_SILENT_CALLERS];
    size_t listeners = port->ports.count, count = 0;
    for (; count < listeners; count++)
        watched[count] = (struct pollfd){port->ports.listeners[count], POLLIN, 0};
    for (size_t i = 0; i < port->caller_count; i++)
        watched[count++] = (struct pollfd){port->callers[i].socket, POLLIN, 0};
    poll(watched, count, TURN_MILLISECONDS);
    for (size_t i = 0; i < listeners; i++) {
        int socket =
            watched[i].revents ? sockets_accept(watched[i].fd, NULL, NULL, SOCK_NONBLOCK) : -1;
        if (socket < 0 && watched[i].revents && (errno == EMFILE || errno == ENFILE))
            return status_fail(TERN_FAILED, "cannot accept a connection: %s",
                               sockets_explain(errno).text);
        if (socket >= 0 && port->caller_count == MOST_SILENT_CALLERS)
            close(take_caller(port, 0));
        if (socket >= 0)
            port->callers[port->caller_count++] = (struct call){.socket = socket};
    }
    return TERN_PENDING;
}

/* TERN_RETRY if the caller has gone. */
static enum tern_status answer(const struct bml_port *port, int socket, struct port_waiter *waiter)
{
    const struct tcp_secret *reply = &port->ports.address.reply;
    enum tern_status status = say(socket, reply, sizeof *reply) ? TERN_PENDING : TERN_RETRY;
    while (status == TERN_PENDING) {
        poll(&(struct pollfd){socket, POLLIN, 0}, 1, TURN_MILLISECONDS);
        ssize_t got = recv(socket, &(char){0}, 1, MSG_DONTWAIT);
        status = got > 0 ? TERN_OK : is_temporary(got) ? waiter->check(waiter) : TERN_RETRY;
    }
    return status;
}

enum tern_status port_accept(struct bml_port *port, uint64_t timeout, struct port_waiter *waiter,
                             int *socket)
{
    enum tern_status status = TERN_PENDING;
    while (status == TERN_PENDING) {
        pthread_mutex_lock(&port->mutex);
        if ((*socket = find_known_caller(port)) < 0)
            status = admit_callers(port);
        pthread_mutex_unlock(&port->mutex);
        if (*socket >= 0) {
            tune(*socket, timeout);
            if ((status = answer(port, *socket, waiter)) == TERN_OK)
                break;
            close(*socket);
            *socket = -1;
        }
        if (status == TERN_PENDING || status == TERN_RETRY)
            status = waiter->check(waiter);
    }
    return status;
}
