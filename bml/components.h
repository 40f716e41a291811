/* Finds transports by name: those built in, and modules. A module stays loaded until the process
 * exits. In each `path`, colons separate directories; the installation's is searched last. */
#ifndef TERN_BML_COMPONENTS_H
#define TERN_BML_COMPONENTS_H

#include "btl/components.h"

/* Null past the last. */
const struct btl_component *bml_built_in(size_t index);

/* A built-in transport, or the module tern_btl_NAME.so. TERN_NOT_FOUND if there is neither. */
enum tern_status bml_find_component(const char *name, const char *path,
                                    const struct btl_component **component);

/* Lists the modules that load; null past the last. */
const struct btl_component *bml_module(size_t index, const char *path);

#endif
