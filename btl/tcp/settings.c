#include "btl/tcp/settings.h"
#include "opal/util/names.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct tcp_settings, member)
static const struct param params[] = {
    {"btl_tcp_if_include", PARAM_TEXT, AT(include), "",
     .help = "The only interfaces to use between hosts: names, or networks such as 10.1.0.0/16, "
             "separated by commas."},
    {"btl_tcp_if_exclude", PARAM_TEXT, AT(exclude), "",
     .help = "Interfaces not to use between hosts, in the same form."},
    {"btl_tcp_links", PARAM_SIZE, AT(links), "1", .min = 1, .max = TCP_MAX_RAILS,
     .help = "How many connections to a peer each interface carries."},
    {"btl_tcp_disable_family", PARAM_SIZE, AT(disabled_version), "0", .max = 6,
     .help = "4 or 6 leaves out that version of IP."},
    {"btl_tcp_port_min_v4", PARAM_SIZE, AT(v4.first), "0", .max = UINT16_MAX,
     .help = "The first port to try listening on for IPv4. With 0, the kernel chooses."},
    {"btl_tcp_port_range_v4", PARAM_SIZE, AT(v4.count), "64k", .min = 1, .max = 1 << 16,
     .help = "How many ports to try from there. Each rank of a host needs one."},
    {"btl_tcp_port_min_v6", PARAM_SIZE, AT(v6.first), "0", .max = UINT16_MAX,
     .help = "The first port to try listening on for IPv6. With 0, the kernel chooses."},
    {"btl_tcp_port_range_v6", PARAM_SIZE, AT(v6.count), "64k", .min = 1, .max = 1 << 16,
     .help = "How many ports to try from there. Each rank of a host needs one."},
    {"btl_tcp_eager_limit", PARAM_SIZE, AT(eager_limit), "128k", .max = 1 << 30,
     .help = "The longest message that is sent before its receive is posted."},
    {"btl_tcp_sndbuf", PARAM_SIZE, AT(send_buffer), "0", .max = 1 << 30,
     .help = "Each socket's send buffer. With 0, the kernel tunes it."},
    {"btl_tcp_rcvbuf", PARAM_SIZE, AT(receive_buffer), "0", .max = 1 << 30,
     .help = "Each socket's receive buffer. With 0, the kernel tunes it."},
};
const struct param_table tcp_param_table = {params, LENGTH_OF(params)};

/* ---- Lists of interfaces ---- */

bool tcp_same_network(const struct tcp_port *network, const struct tcp_port *port)
{
    size_t whole = network->prefix_bits / 8U, rest = network->prefix_bits % 8U;
    return network->ip_version == port->ip_version && memcmp(network->ip, port->ip, whole) == 0 &&
           (!rest || (network->ip[whole] ^ port->ip[whole]) >> (8 - rest) == 0);
}

/* Returns its length in bits; 0 if the text is no IP address. */
static size_t read_address(const char *text, struct tcp_port *address)
{
    *address = (struct tcp_port){.ip_version = strchr(text, ':') ? 6 : 4};
    bool is_v4 = address->ip_version == 4;
    if (inet_pton(is_v4 ? AF_INET : AF_INET6, text, address->ip) != 1)
        return 0;
    return 8 * (is_v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));
}

static bool read_network(const char *entry, size_t length, struct tcp_port *network)
{
    char text[INET6_ADDRSTRLEN + sizeof "/128"];
    snprintf(text, sizeof text, "%.*s", (int)length, entry);
    char *slash = strchr(text, '/');
    if (!slash || length >= sizeof text)
        return false;
    *slash++ = '\0';
    size_t most_bits = read_address(text, network), bits = strtoul(slash, NULL, 10);
    network->prefix_bits = (uint8_t)bits;
    return most_bits && *slash && !slash[strspn(slash, "0123456789")] && bits <= most_bits;
}

/* The kernel allows nearly any bytes, but quotes and wildcards are mistakes, unless an interface
 * really has them. So is an address without a prefix length. */
static bool is_name(const char *entry, size_t length)
{
    static const char usual[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:";
    char name[IF_NAMESIZE];
    snprintf(name, sizeof name, "%.*s", (int)length, entry);
    return length < sizeof name &&
           ((strspn(name, usual) == length && !read_address(name, &(struct tcp_port){0})) ||
            if_nametoindex(name));
}

static enum tern_status check_list(const char *parameter, const char *list)
{
    for (size_t length = 0; (length = names_next(&list, length));)
        if (!is_name(list, length) && !read_network(list, length, &(struct tcp_port){0}))
            return status_fail(TERN_BAD_VALUE,
                               "parameter %s has \"%.*s\", which is not a network such as "
                               "10.1.0.0/16 or fd00::/64, nor a name such as eth0",
                               parameter, (int)size_min(length, 100), list);
    return TERN_OK;
}

enum tern_status tcp_settings_read(struct tcp_settings *settings)
{
    enum tern_status status = param_read(&tcp_param_table, settings);
    if (status != TERN_OK)
        return status;
    size_t disabled = settings->disabled_version;
    if (disabled && disabled != 4 && disabled != 6)
        return status_fail(TERN_BAD_VALUE, "parameter btl_tcp_disable_family must be 0, 4 or 6");
    if (*settings->include && *settings->exclude)
        return status_fail(TERN_BAD_VALUE,
                           "set btl_tcp_if_include or btl_tcp_if_exclude, but not both");
    return *settings->include ? check_list("btl_tcp_if_include", settings->include)
                              : check_list("btl_tcp_if_exclude", settings->exclude);
}

bool tcp_entry_covers(const char *entry, size_t length, const char *interface,
                      const struct tcp_port *address)
{
    struct tcp_port network;
    if (read_network(entry, length, &network))
        return tcp_same_network(&network, address);
    /* eth0:1 labels another address of eth0. */
    return strncmp(entry, interface, length) == 0 &&
           (interface[length] == '\0' || interface[length] == ':');
}

bool tcp_settings_allow(const struct tcp_settings *settings, const char *interface,
                        const struct tcp_port *address)
{
    bool includes = *settings->include;
    const char *list = includes ? settings->include : settings->exclude;
    for (size_t length = 0; (length = names_next(&list, length));)
        if (tcp_entry_covers(list, length, interface, address))
            return includes;
    return !includes;
}
