/* A stand-in for libfabric, with two endpoints in one process. It asks for all that RDMA hardware
 * may ask for and fails the test on a breach, and it carries out operations in a random order.
 * It replaces the transport's library.c. */
#ifndef TEST_UNIT_BTL_OFI_MOCK_H
#define TEST_UNIT_BTL_OFI_MOCK_H

#include "btl/ofi/ofi.h"
#include "test/unit/unit.h"

enum {
    MOCK_QUEUE = 24,
    MOCK_INJECT = 40,
    MOCK_MAX_MESSAGE = 2000,
    MOCK_SEGMENTS = 2,
    MOCK_HARDWARE_MODES =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT,
};

struct mock {
    /* Set before an endpoint is opened. A software provider on loopback is always offered too. */
    bool has_hardware;
    bool has_devices; /* its first domain takes a GPU's memory */
    int mr_mode;
    size_t key_bytes;

    uint64_t dice;
    bool link_is_down, refuses_memory;
    size_t packets_to_lose;
    int access_error;
    bool fails_twice;
    void (*meanwhile)(void); /* called whenever completions are read */

    int last_device;
    size_t open_objects, removed_addresses;
};

extern struct mock mock;

void mock_reset(int mr_mode);

/* Puts a packet on the wire to an endpoint, which are numbered in the order of opening. */
void mock_send(size_t endpoint, const void *packet, size_t bytes);

#endif
