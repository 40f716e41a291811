/* The open network transports. One that offers adapters is opened once for each that the rank is to
 * use, and a bond joins those for each peer: see btl/bond/bond.h. */
#ifndef TERN_BML_NETWORKS_H
#define TERN_BML_NETWORKS_H

#include "bml/bml.h"
#include "bml/pairing.h"

/* Opens the component, by `open`, once or for each adapter. It fails only if none opens. */
enum tern_status networks_open(struct bml_mesh *mesh, const struct btl_component *component,
                               size_t most_rails,
                               enum tern_status (*open)(const struct btl_component *component,
                                                        struct btl_host *host, struct btl **btl));

/* Closes one transport, which stays in `mesh->transports`. */
void networks_close_one(struct btl *btl);

/* After all have closed. */
void networks_free(struct bml_mesh *mesh);

/* Null for a transport that is not for a network. */
struct bond_member *networks_member_of(const struct btl *btl);

/* The adapters that this rank has opened the same component for; none for any other transport. */
struct pairing_end networks_end_of(const struct btl *btl);

/* The one of those that has this slot. */
struct bond_member *networks_sibling(const struct btl *btl, size_t slot);

#endif
