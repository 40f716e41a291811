/* The transports that exist: those built in, and modules loaded by name. */
#ifndef TERN_BTL_COMPONENTS_H
#define TERN_BTL_COMPONENTS_H

#include "btl/btl.h"

extern const struct btl_component btl_self_component, btl_sm_component, btl_tcp_component,
    btl_cuda_component;

/* From now on, every mapping ends with its use. */
void btl_cuda_keep_nothing(struct btl *btl);

/* Null past the last. */
const struct btl_component *btl_built_in(size_t index);

/* A built-in transport, or tern_btl_NAME.so from a folder of `path`, which colons separate, or
 * from the installation. TERN_NOT_FOUND if there is none. A module stays loaded for good. */
enum tern_status btl_find_component(const char *name, const char *path,
                                    const struct btl_component **component);

/* The modules that load from those folders; null past the last. */
const struct btl_component *btl_module(size_t index, const char *path);

#endif
