/* This host's network adapters: which library suits them, and which of them a rank uses. */
#ifndef TERN_BML_ADAPTERS_H
#define TERN_BML_ADAPTERS_H

#include "btl/btl.h"

enum { BML_MAX_ADAPTERS = 4 }; /* that one rank opens */

struct adapter_choice {
    size_t offer;     /* its index */
    char name[72];    /* for messages, such as mlx5_0:1 */
    uint64_t network; /* the same on every adapter of one subnet, on any host; 0 if unknown */
    bool is_spare;    /* it is only for peers that the others do not share a network with */
};

/* Whether some RDMA device has a port that is up. It loads no library. */
bool adapters_exist(void);

/* "uct" and "ofi", the one that suits the adapters and the user's environment first. */
void adapters_order_libraries(const char *names[2]);

/* The adapters for this rank: up to `most_rails` equals that are nearest to it, dealt out among the
 * host's ranks, and then any spares. Returns how many: at least 1, as `count` is. */
size_t adapters_choose(const struct exchange *exchange, size_t most_rails,
                       const struct btl_adapter offers[], size_t count,
                       struct adapter_choice choices[BML_MAX_ADAPTERS]);

/* The same for a rank with that affinity mask, on a host whose /sys is under `root`. For tests. */
struct processors;
size_t adapters_choose_on(const char *root, const struct processors *allowed,
                          const struct exchange *exchange, size_t most_rails,
                          const struct btl_adapter offers[], size_t count,
                          struct adapter_choice choices[BML_MAX_ADAPTERS]);

#endif
