/* Running out of memory. The BML holds some address space in reserve. When an allocation fails, it
 * releases that, so that what is in flight still fits, and tells its clients to hold no more than
 * they do. If even so a peer's packet cannot be taken in, and no request completes for some
 * seconds, the peer fails with an error that says why. */
#ifndef TERN_BML_MEMORY_H
#define TERN_BML_MEMORY_H

#include "bml/bml.h"

/* As malloc, but it uses the reserve before it fails. */
void *bml_allocate(struct bml *bml, size_t bytes);

/* After a failed allocation: see `short_of_memory` in client.h. True if there was a reserve, so
 * that it is worth trying again. */
COLD bool bml_relieve(struct bml *bml, struct bml_peer *sender);

/* Takes the reserve back. False if the system still has no memory for it. */
COLD bool bml_restore_reserve(struct bml *bml);
void bml_release_reserve(struct bml *bml);

/* The verdict on a packet that could not be taken in. */
COLD enum btl_verdict bml_refuse(struct bml *bml, uint32_t process);

/* The transports' `short_of_memory`. */
void bml_on_short_of_memory(struct btl_host *host, uint32_t process);

/* The transports' `out_of_memory`. */
void bml_on_out_of_memory(struct btl_host *host, uint32_t process, const char *what);

#endif
