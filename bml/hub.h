/* A hub is one transport of this job's mesh that stands for any number of the junctions': it polls
 * them, and joins their descriptors into one. So transports can come and go while another thread
 * sleeps on them. There is one hub for shared memory and one for networks, since the progress
 * thread treats the two differently. */
#ifndef TERN_BML_HUB_H
#define TERN_BML_HUB_H

#include "bml/bml.h"

/* Has all the mesh's transports polled, until they are removed. Remove them even if adding has
 * failed. */
enum tern_status hub_add_mesh(struct bml *bml, struct bml_mesh *mesh);
void hub_remove_mesh(struct bml *bml, const struct bml_mesh *mesh);

/* A junction's `watch_descriptor`. */
void hub_watch_descriptor(struct btl_host *host, int descriptor, atomic_bool *readable);

/* For the progress thread, as `summonses` and `summons_socket` in btl.h. Only the first needs the
 * lock. */
bool hub_is_summoned(const struct bml_hub *hub);
int hub_summons_descriptor(const struct bml_hub *hub);
void hub_read_summonses(struct bml_hub *hub);

#endif
