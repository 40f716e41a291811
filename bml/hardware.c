#include "bml/hardware.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIRECTORY_MAX = 512, GIDS_SEARCHED = 16 };

static bool find_attachment(const char *device, struct attachment *attachment)
{
    char path[PATH_MAX];
    *attachment = (struct attachment){0};
    const char *bus = realpath(device, path) ? strstr(path, "/devices/") : NULL;
    if (!bus || !(bus = strstr(bus, "/pci")))
        return false;
    snprintf(attachment->path, sizeof attachment->path, "%s", bus + 1);
    /* A virtio interface lies one level below its PCI function. */
    if (!sysfs_list(path, "local_cpulist", &attachment->local))
        sysfs_list(path, "../local_cpulist", &attachment->local);
    return true;
}

static void attach(const char *class_entry, struct port *port)
{
    char device[PATH_MAX];
    snprintf(device, sizeof device, "%s/device", class_entry);
    find_attachment(device, &port->attachment);
}

bool hardware_find_pci_device(const char *root, const char *bus_id, struct attachment *attachment)
{
    char device[PATH_MAX];
    snprintf(device, sizeof device, "%s/sys/bus/pci/devices/%s", root, bus_id);
    return find_attachment(device, attachment);
}

size_t hardware_count_nodes(const char *root)
{
    struct processors nodes;
    int count = sysfs_list(root, "sys/devices/system/node/has_cpu", &nodes);
    return count > 0 ? (size_t)count : 1;
}

/* ---- IP interfaces ---- */

/* An IPv4 subnet is its address and its mask, and an IPv6 one its first 64 bits. */
static uint64_t subnet_of(const struct ifaddrs *entry)
{
    if (entry->ifa_addr->sa_family == AF_INET) {
        uint32_t address = ntohl(((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr);
        uint32_t mask = ntohl(((const struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr);
        return (uint64_t)(address & mask) << 32 | mask;
    }
    const struct in6_addr *address = &((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
    if (entry->ifa_addr->sa_family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(address))
        return 0;
    return (uint64_t)ntohl(address->s6_addr32[0]) << 32 | ntohl(address->s6_addr32[1]);
}

/* The list has IPv4 addresses before IPv6 ones. */
static uint64_t find_subnet(const struct ifaddrs *list, const char *interface)
{
    uint64_t subnet = 0;
    for (; list && !subnet; list = list->ifa_next)
        if (list->ifa_addr && strcmp(list->ifa_name, interface) == 0)
            subnet = subnet_of(list);
    return subnet;
}

/* /sys shows the interfaces of the network namespace that mounted it, whose names may be ours. */
static bool is_same_interface(const char *directory, const struct sockaddr_ll *link)
{
    char text[SYSFS_TEXT_MAX];
    if (strtol(sysfs_line(directory, "ifindex", text), NULL, 10) != link->sll_ifindex)
        return false;
    sysfs_line(directory, "address", text);
    for (size_t i = 0; i < link->sll_halen && i < sizeof link->sll_addr; i++)
        if (strlen(text) < 3 * i || strtoul(text + 3 * i, NULL, 16) != link->sll_addr[i])
            return false;
    return true;
}

static void inspect_interface(const char *root, const struct ifaddrs *list, const char *name,
                              struct port *port)
{
    char directory[DIRECTORY_MAX], text[SYSFS_TEXT_MAX];
    snprintf(directory, sizeof directory, "%s/sys/class/net/%s", root, name);
    port->network = find_subnet(list, name);
    for (; list; list = list->ifa_next) {
        if (strcmp(list->ifa_name, name) != 0)
            continue;
        port->is_up = list->ifa_flags & IFF_RUNNING;
        port->is_loopback = list->ifa_flags & IFF_LOOPBACK;
        if (list->ifa_addr && list->ifa_addr->sa_family == AF_PACKET &&
            is_same_interface(directory, (const struct sockaddr_ll *)list->ifa_addr)) {
            long megabits = strtol(sysfs_line(directory, "speed", text), NULL, 10);
            port->megabits = megabits > 0 ? (unsigned long)megabits : 0;
            attach(directory, port);
        }
    }
}

/* ---- Verbs devices ---- */

static bool is_active(const char *port_directory)
{
    char text[SYSFS_TEXT_MAX];
    return strstr(sysfs_line(port_directory, "state", text), ": ACTIVE") != NULL;
}

/* From a GID such as fe80:0000:0000:0000:0002:c903:0001:0203. */
static uint64_t subnet_prefix(const char *gid)
{
    uint64_t prefix = 0;
    for (size_t group = 0; group < 4 && strlen(gid) > 5 * group; group++)
        prefix = prefix << 16 | strtoul(gid + 5 * group, NULL, 16);
    return prefix;
}

/* The address may be on a VLAN above the port's own interface, which has later GIDs. */
static uint64_t find_roce_subnet(const char *port_directory, const struct ifaddrs *list)
{
    uint64_t subnet = 0;
    for (int gid = 0; gid < GIDS_SEARCHED && !subnet; gid++) {
        char name[40], text[SYSFS_TEXT_MAX];
        snprintf(name, sizeof name, "gid_attrs/ndevs/%d", gid);
        subnet = find_subnet(list, sysfs_line(port_directory, name, text));
    }
    return subnet;
}

/* Port 0 stands for the first that is active. */
static void inspect_verbs(const char *device, unsigned number, const struct ifaddrs *list,
                          struct port *port)
{
    char directory[DIRECTORY_MAX + 20], text[SYSFS_TEXT_MAX];
    unsigned at = number ? number : 1;
    do {
        snprintf(directory, sizeof directory, "%s/ports/%u", device, at++);
        port->is_up = is_active(directory);
    } while (!number && !port->is_up && access(directory, F_OK) == 0);
    port->megabits = 1000 * strtoul(sysfs_line(directory, "rate", text), NULL, 10);
    port->is_infiniband = strcmp(sysfs_line(directory, "link_layer", text), "InfiniBand") == 0;
    port->network = port->is_infiniband ? subnet_prefix(sysfs_line(directory, "gids/0", text))
                                        : find_roce_subnet(directory, list);
    attach(device, port);
}

void hardware_find_port(const char *root, const struct btl_adapter *adapter, struct port *port)
{
    char verbs[DIRECTORY_MAX], cxi[DIRECTORY_MAX];
    snprintf(verbs, sizeof verbs, "%s/sys/class/infiniband/%s", root, adapter->device);
    snprintf(cxi, sizeof cxi, "%s/sys/class/cxi/%s", root, adapter->device);
    *port = (struct port){.is_up = true};
    if (access(cxi, F_OK) == 0) {
        attach(cxi, port);
        return;
    }
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) != 0)
        list = NULL;
    if (access(verbs, F_OK) == 0)
        inspect_verbs(verbs, adapter->port, list, port);
    else
        inspect_interface(root, list, adapter->device, port);
    if (list)
        freeifaddrs(list);
}

/* ---- The host ---- */

static enum fabric fabric_of(const char *port_directory)
{
    char path[PATH_MAX], text[SYSFS_TEXT_MAX] = "";
    if (!is_active(port_directory))
        return FABRIC_NONE;
    snprintf(path, sizeof path, "%s/../../device/driver", port_directory);
    const char *driver = readlink(path, text, sizeof text - 1) > 0 ? basename(text) : "";
    bool is_foreign = strcmp(driver, "efa") == 0 || strcmp(driver, "hfi1") == 0;
    return is_foreign || strstr(sysfs_line(port_directory, "../../node_type", text), "RNIC")
               ? FABRIC_LIBFABRIC
               : FABRIC_VERBS;
}

static glob_t list_paths(const char *root, const char *pattern)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, pattern);
    glob_t paths = {0};
    glob(path, 0, NULL, &paths);
    return paths;
}

enum fabric hardware_find_fabric(const char *root)
{
    glob_t slingshot = list_paths(root, "/sys/class/cxi/*");
    glob_t ports = list_paths(root, "/sys/class/infiniband/*/ports/*");
    enum fabric found = slingshot.gl_pathc ? FABRIC_LIBFABRIC : FABRIC_NONE;
    for (size_t i = 0; i < ports.gl_pathc && found != FABRIC_LIBFABRIC; i++) {
        enum fabric fabric = fabric_of(ports.gl_pathv[i]);
        found = fabric > found ? fabric : found;
    }
    globfree(&slingshot);
    globfree(&ports);
    return found;
}
