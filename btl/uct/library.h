/* UCX, loaded at run time. Linking would run its constructors before they could be told to leave
 * the allocator and the signal handlers alone. */
#ifndef TERN_BTL_UCT_LIBRARY_H
#define TERN_BTL_UCT_LIBRARY_H

#include "btl/btl.h"

#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

/* In newer releases this header reaches code that is not ISO C. */
#define asm __asm__
#include <ucs/debug/log_def.h>
#undef asm

#define UCX_FUNCTIONS(X)                                                                           \
    X(ucp_config_print)                                                                            \
    X(ucp_config_read)                                                                             \
    X(ucp_config_release)                                                                          \
    X(ucs_async_context_create)                                                                    \
    X(ucs_async_context_destroy)                                                                   \
    X(ucs_log_push_handler)                                                                        \
    X(ucs_status_string)                                                                           \
    X(uct_component_query)                                                                         \
    X(uct_config_modify)                                                                           \
    X(uct_config_release)                                                                          \
    X(uct_ep_check)                                                                                \
    X(uct_ep_connect_to_ep)                                                                        \
    X(uct_ep_create)                                                                               \
    X(uct_ep_destroy)                                                                              \
    X(uct_ep_get_address)                                                                          \
    X(uct_iface_close)                                                                             \
    X(uct_iface_event_arm)                                                                         \
    X(uct_iface_event_fd_get)                                                                      \
    X(uct_iface_get_address)                                                                       \
    X(uct_iface_get_device_address)                                                                \
    X(uct_iface_is_reachable)                                                                      \
    X(uct_iface_open)                                                                              \
    X(uct_iface_query)                                                                             \
    X(uct_iface_set_am_handler)                                                                    \
    X(uct_md_close)                                                                                \
    X(uct_md_config_read)                                                                          \
    X(uct_md_iface_config_read)                                                                    \
    X(uct_md_mem_dereg)                                                                            \
    X(uct_md_mem_reg)                                                                              \
    X(uct_md_mkey_pack)                                                                            \
    X(uct_md_open)                                                                                 \
    X(uct_md_query)                                                                                \
    X(uct_md_query_tl_resources)                                                                   \
    X(uct_query_components)                                                                        \
    X(uct_release_component_list)                                                                  \
    X(uct_release_tl_resource_list)                                                                \
    X(uct_rkey_release)                                                                            \
    X(uct_rkey_unpack)                                                                             \
    X(uct_worker_create)                                                                           \
    X(uct_worker_destroy)

/* UCX does not install the header that declares this call, but keeps its binary interface. */
struct dmabuf_registration {
    uint64_t field_mask, flags;
    int descriptor;
    size_t offset;
};
enum { DMABUF_REGISTRATION_FIELDS = 7, DOMAIN_TAKES_DMABUFS = 1 << 10 };

#define UCX_POINTER(name) __typeof__(name) *(name);
extern struct ucx {
    UCX_FUNCTIONS(UCX_POINTER)
    /* Null in UCX 1.13. */
    ucs_status_t (*uct_md_mem_reg_v2)(uct_md_h md, void *address, size_t bytes,
                                      const struct dmabuf_registration *params, uct_mem_h *handle);
} ucx;

/* Calls `set_up` while the environment holds UCX's settings. For the length, see memlock.h. */
enum tern_status library_run(struct btl *btl, size_t queue_length,
                             enum tern_status (*set_up)(struct btl *btl));
/* From `set_up`: fills `ucx`. An empty directory stands for the one that configure found. */
enum tern_status library_load(const struct btl_host *host, const char *directory);

#endif
