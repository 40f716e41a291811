/* One open RDM endpoint, with the objects that it needs. */
#ifndef TERN_BTL_OFI_FABRIC_H
#define TERN_BTL_OFI_FABRIC_H

#include "btl/ofi/choice.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

struct ofi_fabric {
    struct ofi_library library;
    struct fi_info *info;
    enum ofi_medium medium;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *completions;
    struct fid_eq *errors; /* that belong to no operation; or null */
    struct fid_ep *endpoint;
    int descriptor;     /* to sleep on; or -1 */
    int mr_mode;        /* the registration modes to obey */
    int forced_mr_mode; /* those of them that the provider did not ask for */
};

/* In this order, once `library` is loaded. After a failure too, the caller closes it. */
enum tern_status ofi_choose_fabric(struct ofi_fabric *fabric, struct btl_host *host,
                                   const struct ofi_preferences *preferences);
enum tern_status ofi_open_fabric(struct ofi_fabric *fabric, const struct btl_host *host,
                                 size_t completions);

/* `max_msg_size` may hold for reads and writes only. */
size_t ofi_longest_send(const struct ofi_fabric *fabric);

/* Ends all operations. A provider may refuse while memory is bound to the endpoint. */
void ofi_close_endpoint(struct ofi_fabric *fabric);
void ofi_close_fabric(struct ofi_fabric *fabric);

#endif
