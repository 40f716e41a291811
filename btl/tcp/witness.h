/* Telling a process that is stopped, as by a debugger, from one that is dead or cut off. The kernel
 * of a stopped process accepts a connection, and then nothing answers on it. */
#ifndef TERN_BTL_TCP_WITNESS_H
#define TERN_BTL_TCP_WITNESS_H

#include "btl/btl.h"

/* From `address_of`: the look-up failed, and is to be tried again. */
static const size_t TCP_ADDRESS_UNKNOWN = SIZE_MAX;

/* True once a check that began after the clock read `since` has found the process unreachable, or
 * running throughout. Starts that check, which takes up to half the timeout; or for a stopped
 * process, as long as it stays so. It never blocks, and makes no connection for packets. */
bool tcp_rules_out_stop(struct btl *btl, uint32_t process, uint64_t since,
                        btl_address_of *address_of);

#endif
