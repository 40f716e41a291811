/* The transports that are built into the engine. */
#ifndef TERN_BTL_COMPONENTS_H
#define TERN_BTL_COMPONENTS_H

#include "btl/btl.h"

extern const struct btl_component btl_self_component, btl_sm_component, btl_tcp_component,
    btl_cuda_component;

#endif
