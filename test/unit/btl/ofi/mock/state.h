/* What the mock's files share. */
#ifndef TEST_UNIT_BTL_OFI_MOCK_STATE_H
#define TEST_UNIT_BTL_OFI_MOCK_STATE_H

#include "test/unit/btl/ofi/mock/mock.h"

enum { PORTS = 4, MOST_RECEIVES = 128, MOST_COMPLETIONS = 1024, MOST_REGIONS = 256 };
/* rxm registers its buffers 1,024 at a time. */
enum { RXM_CHUNK = 1024, RXM_CHUNK_BYTES = RXM_CHUNK * 16700 };

struct model {
    char *provider, *fabric;
    int mr_mode;
    size_t sends, receives, inject_bytes, message_bytes, segments;
};

struct region {
    struct fid_mr mr;
    uintptr_t address;
    size_t bytes, locked_bytes;
    uint64_t rights, key;
    bool open, bound, enabled;
    bool lingers; /* closed, but its key still works */
};

/* All the objects behind one endpoint. */
struct port {
    enum mock_provider provider;
    struct model model;
    uint32_t api;
    bool has_shared_memory, has_send_pool;
    size_t pool_bytes;
    struct fid_fabric fabric;
    struct fid_domain domain;
    struct fid_av av;
    struct fid_cq cq;
    struct fid_eq eq;
    bool has_eq; /* bound to the endpoint */
    struct fid_ep ep;
    struct region regions[MOST_REGIONS];
    struct {
        void *buffer, *context;
        size_t bytes;
    } receives[MOST_RECEIVES];
    struct fi_cq_err_entry completions[MOST_COMPLETIONS];
    size_t receive_count, completion_count, flight_count;
};

extern struct port ports[PORTS];

/* ---- library.c ---- */

struct model model_of(enum mock_provider provider);
enum mock_provider provider_of(const struct fi_info *info);

/* ---- objects.c ---- */

extern size_t port_count;
extern struct fi_ops endpoint_ops;
int open_fabric(struct fi_fabric_attr *wanted, struct fid_fabric **fabric, void *context);
void *opened(struct fid *fid, struct fi_ops *ops);

/* ---- memory.c ---- */

extern struct fi_ops_mr memory_ops;
/* False if `ulimit -l` does not allow it. */
bool lock_memory(size_t bytes);
struct region *find_region(struct port *port, uint64_t key);
void check_inside(const struct region *region, uintptr_t address, size_t bytes, uint64_t right);
/* For a buffer that an operation is started with. */
void use_local(const struct port *port, const void *descriptor, const void *address, size_t bytes,
               uint64_t right);

/* ---- wire.c ---- */

extern struct fi_ops_msg message_ops;
extern struct fi_ops_rma access_ops;
extern struct fi_ops_cq completion_ops;
/* Those from that port to that one; null stands for any. */
void drop_flights(const struct port *from, const struct port *to);

#endif
