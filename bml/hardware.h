/* What the kernel says about an adapter or a GPU. It loads no library and opens no device.
 * `root` is a prefix for the paths under /sys, /proc and /dev; only tests pass other than "". */
#ifndef TERN_BML_HARDWARE_H
#define TERN_BML_HARDWARE_H

#include "btl/btl.h"
#include "opal/sys/sysfs.h"

/* Where a device is attached. */
struct attachment {
    char path[256];          /* its bridges and itself, as pci0000:00/0000:00:01.0/...; or "" */
    struct processors local; /* those of its NUMA node; none if that is unknown */
};

struct port {
    bool is_up, is_loopback, is_infiniband;
    unsigned long megabits; /* a second; 0 if unknown */
    uint64_t network;       /* as in struct adapter_choice */
    struct attachment attachment;
};

/* An adapter that the kernel does not know is taken to be up. */
void hardware_find_port(const char *root, const struct btl_adapter *adapter, struct port *port);

/* By its bus id, such as 0000:07:00.0. False if there is none. */
bool hardware_find_pci_device(const char *root, const char *bus_id, struct attachment *attachment);

/* How many NUMA nodes have processors; at least 1. */
size_t hardware_count_nodes(const char *root);

enum fabric {
    FABRIC_NONE,
    FABRIC_VERBS,     /* InfiniBand or RoCE */
    FABRIC_LIBFABRIC, /* EFA, Slingshot, Omni-Path or iWARP, which UCX drives poorly or not at all
                       */
};

/* The last of these kinds that has a port up. */
enum fabric hardware_find_fabric(const char *root);

#endif
