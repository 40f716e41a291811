/* The witness is a transport that can tell a stopped peer, as in a debugger, from a dead one. It
 * answers `host->rules_out_stop` for transports that cannot. If no selected transport is able to,
 * tcp is opened for this purpose alone. */
#ifndef TERN_BML_WITNESS_H
#define TERN_BML_WITNESS_H

#include "bml/bml.h"

/* After the transports have opened, and before the fence. Without `may_open`, or if tcp does not
 * open, there may be no witness, and then no peer counts as stopped. */
enum tern_status witness_open(struct bml_mesh *mesh, bool may_open);
/* The transports' `rules_out_stop`. */
bool witness_rules_out_stop(struct btl_host *host, uint32_t process, uint64_t silent_since);

/* After `carrier_count` is set. Has the witness polled, so that it answers its peers' checks. */
void witness_start(struct bml_mesh *mesh);
/* After the other transports, which may need it as they close. */
void witness_close(struct bml_mesh *mesh);

#endif
