/* What libfabric has added since the oldest headers that Tern builds with. The library that is
 * loaded may be newer than the headers, and its binary interface only grows. */
#ifndef TERN_BTL_OFI_ABI_H
#define TERN_BTL_OFI_ABI_H

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

/* 1.20 brought dma-bufs. A later version would change more structures than those below. */
enum { OFI_NEWEST_API = FI_VERSION(1, 20), OFI_DMABUF_API = FI_VERSION(1, 20) };

enum { OFI_OPT_MAX_MSG_SIZE = 12 };
static const uint64_t OFI_MR_DMABUF = UINT64_C(1) << 40;

/* With that flag, `mr_iov` points to one of these. */
struct ofi_dmabuf {
    int descriptor;
    uint64_t offset;
    size_t bytes;
    void *base; /* the address of the dma-buf's first byte */
};

/* The library reads or writes fields past the end that old headers give these. */
struct ofi_mr_attr {
    struct fi_mr_attr known;
    uint64_t newer[4];
};

struct ofi_error_entry {
    struct fi_cq_err_entry known;
    uint64_t newer[2];
};

#endif
