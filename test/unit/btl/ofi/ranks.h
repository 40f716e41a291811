/* The engine's part in the ofi transport's tests: two ranks in one process, on the mock. */
#ifndef TEST_UNIT_BTL_OFI_RANKS_H
#define TEST_UNIT_BTL_OFI_RANKS_H

#include "test/unit/btl/ofi/mock/mock.h"

enum { TIMEOUT_TICKS = 3ULL * SECOND / OFI_TICK, SETTLING_POLLS = 200, AREA = 1000 };

/* Rank N's peer is rank N ^ 1. So ranks 2 and 3 are the same two processes, on a second rail. */
struct rank {
    struct btl_host host;
    struct exchange exchange;
    struct btl *btl;
    struct btl_endpoint *to_peer;
    uint32_t sent, received, refusal_percent;
    size_t packet_words;   /* of every packet; or 0 for various lengths */
    size_t copied_packets; /* that were not delivered from the buffer that they arrived in */
    bool refuses_all, is_stopped, has_asked_for_a_poll, has_new_keys;
    char offers[200], lost[200];
};

struct result {
    struct btl_completion completion;
    enum tern_status status;
    int calls;
};

/* What open_rank gives a host. It holds until `end`. */
struct job {
    uint32_t size, remote_ranks;
    uint64_t id;
    int (*export_dmabuf)(const struct btl_device_memory *memory, uint64_t *offset);
};

extern struct job job;
extern struct rank ranks[4];
extern unsigned char areas[2][AREA];

/* Sets a variable until `end`. */
void set_variable(const char *name, const char *value);

enum tern_status open_rank(uint32_t number, bool hardware_only);
enum tern_status connect_rank(uint32_t number);
/* Opens and connects ranks 0 and 1: on the mock as it is, and after mock_reset. */
void open_pair(void);
void begin(int mr_mode);
void close_rank(struct rank *rank);
/* Returns nonzero if any of libfabric's objects is left open. */
int end(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, end)

static inline const struct fi_info *info_of(uint32_t number)
{
    return ofi_of(ranks[number].btl)->fabric.info;
}

/* Null if there is no room. */
void *write_next(struct rank *rank);
void commit_next(struct rank *rank);
bool send_next(struct rank *rank);
void check_packet(const struct rank *rank, const void *packet, uint32_t number);
/* Sends that many more packets from rank 0, and polls until all have arrived. */
void deliver_packets(uint32_t count);
void poll_both(size_t times);
void pass_ticks(size_t ticks, bool watching);

/* Rank 0 moves two pieces between areas[0] and rank 1's areas[1], at offsets 10 and `second`. */
enum tern_status start_access(bool gets, size_t second, struct result *result);
/* Fills areas[N] with N + 1, and has rank N register it. */
struct btl_region *register_area(uint32_t number, enum btl_use use);
/* That rank moves its whole area from or to its peer's, which `remote` has the key to. */
enum tern_status move_area(uint32_t number, bool gets, struct btl_region *local,
                           const struct btl_region *remote, struct result *result);
uint64_t key_of(const struct btl_region *region);

/* Each runs one file's tests, and returns the number that failed. */
int test_accesses(void);
int test_choice(void);
int test_devices(void);
int test_faults(void);
int test_packets(void);
int test_providers(void);

#endif
