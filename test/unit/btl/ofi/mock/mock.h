/* A stand-in for libfabric and the machine, with all ranks' endpoints in one process. It fails the
 * test on a breach of a provider's rules, and carries out operations in a random order. It replaces
 * the transport's library.c and machine.c. */
#ifndef TEST_UNIT_BTL_OFI_MOCK_MOCK_H
#define TEST_UNIT_BTL_OFI_MOCK_MOCK_H

#include "btl/ofi/ofi.h"
#include "test/unit/unit.h"

enum {
    MOCK_QUEUE = 24,
    MOCK_INJECT = 40,
    MOCK_MAX_MESSAGE = 2000,
    MOCK_SEGMENTS = 2,
    MOCK_HARDWARE_MODES =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT,
    MOCK_OFFERS = 8,
    MOCK_EFA_MTU = 8928,
};

enum mock_provider {
    /* These two have the small limits above, and `mock.mr_mode`. */
    MOCK_STRICT = 1, /* named verbs;ofi_rxm */
    MOCK_TCP,
    /* These have the limits, modes and habits of the real ones. */
    MOCK_VERBS,
    MOCK_EFA,
    MOCK_EFA_DIRECT,
    MOCK_CXI,
    /* These are only names to choose among. */
    MOCK_RXD,
    MOCK_PSM2,
    MOCK_PSM3,
    MOCK_OPX,
    MOCK_SOCKETS,
};

struct mock_offer {
    enum mock_provider provider;
    char *domain;
    const char *address; /* IPv4 or IPv6; or null */
    char *adapter, *vendor;
};

struct mock {
    /* Set before an endpoint is opened. */
    struct mock_offer offers[MOCK_OFFERS];
    struct ofi_machine machine;
    uint32_t version;
    bool has_devices; /* the domain mlx5_0 takes a GPU's memory */
    bool lacks_peer_memory;
    int mr_mode;
    size_t key_bytes;

    uint64_t dice;
    bool has_no_route; /* a send fails at once */
    bool link_is_down, refuses_memory, holds_accesses;
    size_t packets_to_lose;
    int access_error, send_error;
    bool fails_twice;
    void (*meanwhile)(void); /* called whenever completions are read */

    /* The variables as libfabric has read them. */
    bool has_read_variables, shares_receives, caches, is_fork_safe, ends_cached_keys;
    size_t universe, rxm_receives;
    char monitor[24], opx_uuid[40];

    int last_device;
    size_t open_objects, removed_addresses, locked_bytes, event_slots;
    size_t injects, copied_bytes, kernel_pins, emulated_reads, dmabufs, unread_events;
};

extern struct mock mock;

/* The offers are then tcp on loopback, and MOCK_STRICT on mlx5_0 and mlx5_1. */
void mock_reset(int mr_mode);
/* A machine with one such adapter, and libfabric 2.1. */
void mock_reset_to(enum mock_provider provider);

/* Puts a packet on the wire to an endpoint, which are numbered in the order of opening. */
void mock_send(size_t endpoint, const void *packet, size_t bytes);
/* efa has an error that belongs to no operation. False if it would abort the process. */
bool mock_survives_stray_error(size_t endpoint);
/* Whether that endpoint's adapter would let a peer write with this key. */
bool mock_honours(size_t endpoint, uint64_t key);
/* Whether a forked child would live, and find the range mapped. */
bool mock_child_reads(const void *address, size_t bytes);

#endif
