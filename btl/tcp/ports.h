/* This process's interfaces, and the sockets that listen on them. */
#ifndef TERN_BTL_TCP_PORTS_H
#define TERN_BTL_TCP_PORTS_H

#include "btl/tcp/settings.h"

#include <netinet/in.h>

/* Constant once open. */
struct tcp_ports {
    struct tcp_address address;
    size_t count;
    int listeners[TCP_MAX_PORTS];
};

union tcp_sockaddr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct tcp_port_name {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* Listens on loopback, and if `outward`, on each address that the settings allow. */
enum tern_status tcp_ports_open(struct tcp_ports *ports, const struct tcp_settings *settings,
                                bool outward, const struct btl_host *host);
void tcp_ports_close(struct tcp_ports *ports);
/* Warns of each entry in the settings' list that matches nothing on this host. */
void tcp_warn_of_unmatched_entries(const struct tcp_settings *settings, uint32_t rank);

/* A nonblocking socket for a port's version of IP; or -1. */
int tcp_socket_for(const struct tcp_port *port, const struct tcp_settings *settings);
socklen_t tcp_sockaddr_of(const struct tcp_port *port, union tcp_sockaddr *address);

/* One end of a connection, by getsockname or getpeername. */
struct tcp_port tcp_own_end(int socket);
struct tcp_port tcp_far_end(int socket);

/* The one of ours that has this IP address; or null. */
const struct tcp_port *tcp_ports_find(const struct tcp_ports *ports, const struct tcp_port *port);
struct tcp_port_name tcp_port_name(const struct tcp_port *port);

#endif
