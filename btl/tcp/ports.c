#include "btl/tcp/ports.h"
#include "btl/tcp/sockets.h"
#include "opal/util/names.h"
#include "opal/util/output.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Addresses ---- */

static size_t ip_bytes(const struct tcp_port *port)
{
    return port->ip_version == 4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

static int family_of(const struct tcp_port *port)
{
    return port->ip_version == 4 ? AF_INET : AF_INET6;
}

/* Its version is 0 if the address is of another family. */
static struct tcp_port port_from(const struct sockaddr *address)
{
    struct tcp_port port = {0};
    if (address && address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)address;
        port = (struct tcp_port){.ip_version = 4, .number = ntohs(v4->sin_port)};
        memcpy(port.ip, &v4->sin_addr, sizeof v4->sin_addr);
    } else if (address && address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const void *)address;
        port = (struct tcp_port){.ip_version = 6, .number = ntohs(v6->sin6_port)};
        memcpy(port.ip, &v6->sin6_addr, sizeof v6->sin6_addr);
    }
    return port;
}

socklen_t tcp_sockaddr_of(const struct tcp_port *port, union tcp_sockaddr *address)
{
    if (port->ip_version == 4) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port->number)};
        memcpy(&address->v4.sin_addr, port->ip, ip_bytes(port));
        return sizeof address->v4;
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port->number)};
    memcpy(&address->v6.sin6_addr, port->ip, ip_bytes(port));
    return sizeof address->v6;
}

struct tcp_port tcp_own_end(int socket)
{
    union tcp_sockaddr address = {.v6 = {0}};
    getsockname(socket, &address.any, &(socklen_t){sizeof address});
    return port_from(&address.any);
}

struct tcp_port tcp_far_end(int socket)
{
    union tcp_sockaddr address = {.v6 = {0}};
    getpeername(socket, &address.any, &(socklen_t){sizeof address});
    return port_from(&address.any);
}

struct tcp_port_name tcp_port_name(const struct tcp_port *port)
{
    char ip[INET6_ADDRSTRLEN] = "";
    inet_ntop(family_of(port), port->ip, ip, sizeof ip);
    struct tcp_port_name name;
    snprintf(name.text, sizeof name.text, port->ip_version == 4 ? "%s:%u" : "[%s]:%u", ip,
             (unsigned)port->number);
    return name;
}

const struct tcp_port *tcp_ports_find(const struct tcp_ports *ports, const struct tcp_port *port)
{
    for (const struct tcp_port *own = ports->address.ports;
         own < ports->address.ports + ports->count; own++)
        if (own->ip_version == port->ip_version && memcmp(own->ip, port->ip, ip_bytes(own)) == 0)
            return own;
    return NULL;
}

/* ---- Interfaces ---- */

void tcp_warn_of_unmatched_entries(const struct tcp_settings *settings, uint32_t rank)
{
    const char *list = *settings->include ? settings->include : settings->exclude;
    char host[HOST_NAME_MAX + 1] = "";
    struct ifaddrs *entries;
    if (!*list || getifaddrs(&entries) != 0)
        return;
    gethostname(host, sizeof host);
    for (size_t length = 0; (length = names_next(&list, length));) {
        bool matches = false;
        for (const struct ifaddrs *entry = entries; entry && !matches; entry = entry->ifa_next) {
            struct tcp_port address = port_from(entry->ifa_addr);
            matches = tcp_entry_covers(list, length, entry->ifa_name, &address);
        }
        if (!matches)
            output_warning(rank,
                           "parameter btl_tcp_if_%s has \"%.*s\", which matches no interface of %s",
                           *settings->include ? "include" : "exclude", (int)length, list, host);
    }
    freeifaddrs(entries);
}

static uint16_t speed_of(const char *interface)
{
    char text[64];
    snprintf(text, sizeof text, "/sys/class/net/%s/speed", interface);
    FILE *file = fopen(text, "re");
    long megabits = file && fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    if (file)
        fclose(file);
    return megabits > 0 ? (uint16_t)size_min((size_t)megabits / 100, UINT16_MAX) : 0;
}

/* False for an address that no other host could use. */
static bool describe_interface(const struct ifaddrs *entry, struct tcp_port *port)
{
    *port = port_from(entry->ifa_addr);
    struct tcp_port mask = port_from(entry->ifa_netmask);
    for (size_t i = 0; i < sizeof mask.ip; i++)
        port->prefix_bits += (uint8_t)__builtin_popcount(mask.ip[i]);
    port->is_loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0;
    bool needs_scope = port->ip_version == 6 && port->ip[0] == 0xfe && (port->ip[1] & 0xc0) == 0x80;
    return port->ip_version && !needs_scope && entry->ifa_flags & IFF_UP;
}

/* ---- Listening ---- */

int tcp_socket_for(const struct tcp_port *port, const struct tcp_settings *settings)
{
    int made = sockets_open(family_of(port), SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (made >= 0 && settings->send_buffer)
        setsockopt(made, SOL_SOCKET, SO_SNDBUF, &(int){(int)settings->send_buffer}, sizeof(int));
    if (made >= 0 && settings->receive_buffer)
        setsockopt(made, SOL_SOCKET, SO_RCVBUF, &(int){(int)settings->receive_buffer}, sizeof(int));
    /* Loopback has no congestion, so the pacing of an algorithm such as BBR only costs time. */
    if (made >= 0 && port->is_loopback)
        setsockopt(made, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    return made;
}

/* Sets the port's number. -1, with errno, if it cannot. */
static int listen_at(struct tcp_port *port, const struct tcp_settings *settings)
{
    struct tcp_port_range range = port->ip_version == 4 ? settings->v4 : settings->v6;
    size_t end = range.first ? size_min(range.first + range.count, UINT16_MAX + 1) : 1;
    int error = EADDRINUSE;
    for (size_t number = range.first; number < end && error == EADDRINUSE; number++) {
        union tcp_sockaddr address;
        port->number = (uint16_t)number;
        socklen_t length = tcp_sockaddr_of(port, &address);
        int listener = tcp_socket_for(port, settings);
        if (listener < 0)
            return -1;
        /* The last job's connections linger on a fixed port. */
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        /* The longest queue that the system allows: connections wait in it while we are stopped. */
        if (bind(listener, &address.any, length) == 0 && listen(listener, INT_MAX) == 0) {
            port->number = tcp_own_end(listener).number;
            return listener;
        }
        error = errno;
        close(listener);
    }
    errno = error;
    return -1;
}

struct survey {
    const char *interfaces[TCP_MAX_PORTS]; /* by port */
    bool has_loopback, any_allowed;
};

static enum tern_status add_port(struct tcp_ports *ports, const struct tcp_settings *settings,
                                 struct survey *survey, const char *interface, struct tcp_port port)
{
    int listener = listen_at(&port, settings);
    if (listener < 0 && errno == EADDRNOTAVAIL) /* IPv6 is still checking that it is unique */
        return TERN_OK;
    if (listener < 0)
        return status_fail(
            TERN_FAILED, "tcp cannot listen on %s (%s): %s%s", interface, tcp_port_name(&port).text,
            sockets_explain(errno).text,
            errno == EADDRINUSE
                ? "; each rank of a host needs a port of btl_tcp_port_range_v4 or _v6"
                : "");
    survey->interfaces[ports->count] = interface;
    while (strcmp(survey->interfaces[port.interface], interface) != 0)
        port.interface++;
    survey->has_loopback |= port.is_loopback;
    port.speed = port.is_loopback ? 0 : speed_of(interface);
    ports->listeners[ports->count] = listener;
    ports->address.ports[ports->count++] = port;
    return TERN_OK;
}

enum tern_status tcp_ports_open(struct tcp_ports *ports, const struct tcp_settings *settings,
                                bool outward, const struct btl_host *host)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return status_fail(TERN_FAILED, "tcp cannot list the interfaces: %s", strerror(errno));

    struct survey survey = {0};
    enum tern_status status = TERN_OK;
    for (const struct ifaddrs *entry = entries; entry && status == TERN_OK;
         entry = entry->ifa_next) {
        struct tcp_port port;
        if (!describe_interface(entry, &port) || port.ip_version == settings->disabled_version)
            continue;
        bool allowed = tcp_settings_allow(settings, entry->ifa_name, &port);
        survey.any_allowed |= allowed;
        if (port.is_loopback ? survey.has_loopback : !allowed || !outward)
            continue;
        if (ports->count < TCP_MAX_PORTS)
            status = add_port(ports, settings, &survey, entry->ifa_name, port);
        else
            host->note(host, "tcp leaves out %s: it uses at most %d addresses", entry->ifa_name,
                       TCP_MAX_PORTS);
    }
    for (size_t i = 0; i < ports->count; i++)
        host->note(host, "tcp listens on %s, at %s", survey.interfaces[i],
                   tcp_port_name(&ports->address.ports[i]).text);
    freeifaddrs(entries);

    if (status == TERN_OK && *settings->include && !survey.any_allowed)
        return status_fail(TERN_BAD_VALUE,
                           "parameter btl_tcp_if_include is \"%.100s\", which matches no address "
                           "of an interface that is up on this host",
                           settings->include);
    if (status == TERN_OK && ports->count == 0)
        return status_fail(TERN_UNAVAILABLE, "no interface is up");
    return status;
}

void tcp_ports_close(struct tcp_ports *ports)
{
    while (ports->count)
        close(ports->listeners[--ports->count]);
}
