/* A mock of UCX on Mellanox adapters, in place of library.c, with the limits and modes of the real
 * dc_mlx5, rc_mlx5 and ud_mlx5. It fails the test where UCX would abort or an adapter would fault.
 *
 *  - Sends read their buffers late. What cannot reach its target is retried until mock_time_out.
 *  - dc has 8 initiators. An endpoint holds one while it has anything in flight; while none is
 *    free, the others can neither send nor flush. It has no endpoint check, as in UCX 1.22.
 *  - An error or a cancel ends all that is on an endpoint, which must send nothing more.
 *  - A message follows a header of 2 bytes, which is what gets aligned unless the user asks.
 *  - A put completes before its bytes are in memory. A get makes them arrive.
 *  - ud has a callback for events, and no descriptor.
 *  - Registering needs writable memory, and keeps it from children unless FORK_INIT is off. */
#ifndef TEST_UNIT_BTL_UCT_MOCK_H
#define TEST_UNIT_BTL_UCT_MOCK_H

#include "btl/uct/library.h"

enum { MOCK_DEVICES = 4, MOCK_INITIATORS = 8, MOCK_PATHS = 4 };
#define CONNECTX "rc_gda,rc_verbs,rc_mlx5,dc_mlx5,ud_verbs,ud_mlx5"

extern struct mock {
    /* Set by the test. */
    struct {
        const char *name, *transports;
    } devices[MOCK_DEVICES];
    unsigned paths;
    const char *kernel;
    size_t locked_limit;
    bool has_peer_memory, takes_dmabufs;
    bool was_fork_initialized;  /* by another library */
    const char *fork_setting;   /* the name by which this release knows FORK_INIT */
    void (*after_hiding)(void); /* runs inside a registration that keeps pages from children */
    bool fails_to_open, is_link_down;

    /* Counted by the mock. */
    unsigned domains_opened, interfaces_opened, pins, keys, printed;
    unsigned sent_to_closed, accesses_on_path[MOCK_PATHS], endpoints_on_path[MOCK_PATHS];
    size_t bytes_copied, receive_queue;
    const void *last_delivered;
    uint64_t last_dmabuf_offset;
} mock;

/* One ConnectX, mlx5_0, under a new kernel. */
void mock_reset(void);
/* The adapters do their work, as they would while no process polls. */
void mock_run(void);
/* The retries of all that is in flight run out. */
void mock_time_out(void);
/* UCX logs that it has no memory for more buffers. */
void mock_fail_to_grow_pool(void);

/* ---- Between the mock's two files ---- */

void mock_install_interfaces(void);
void mock_complain(const char *text);
/* Whether the key is live and covers the range. A handle is a key. */
bool mock_key_covers(uintptr_t key, uintptr_t address, size_t bytes);
void mock_drain_bus(void);

#endif
