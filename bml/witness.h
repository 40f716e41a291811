/* The witness tells other transports whether a silent peer is only stopped. It is the tcp
 * transport, opened for this alone if it was not selected. */
#ifndef TERN_BML_WITNESS_H
#define TERN_BML_WITNESS_H

#include "bml/bml.h"

/* After the transports have opened, and before the fence. Without `may_open`, or if tcp does not
 * open, there may be no witness, and then no peer counts as stopped. */
enum tern_status witness_open(struct bml *bml, bool may_open);
/* After the other transports, which may need it as they close. */
void witness_close(struct btl_host *host);

#endif
