/* The TCP transport's parameters, and the lists of interfaces among them. */
#ifndef TERN_BTL_TCP_SETTINGS_H
#define TERN_BTL_TCP_SETTINGS_H

#include "btl/tcp/wire.h"

struct tcp_settings {
    const char *include, *exclude;
    size_t eager_limit, links, disabled_version, send_buffer, receive_buffer;
    struct tcp_port_range {
        size_t first, count;
    } v4, v6;
};

extern const struct param_table tcp_param_table;

/* Also refuses what the table's ranges cannot. */
enum tern_status tcp_settings_read(struct tcp_settings *settings);

/* Whether an entry of a checked list, `length` bytes long, covers an interface or its address. */
bool tcp_entry_covers(const char *entry, size_t length, const char *interface,
                      const struct tcp_port *address);
bool tcp_settings_allow(const struct tcp_settings *settings, const char *interface,
                        const struct tcp_port *address);

bool tcp_same_network(const struct tcp_port *network, const struct tcp_port *port);

#endif
