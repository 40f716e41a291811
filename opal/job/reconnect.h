/* Finding the launcher again after a wrapper has closed the descriptors that it gave the rank. A
 * job whose ranks keep them pays nothing for this. */
#ifndef TERN_OPAL_JOB_RECONNECT_H
#define TERN_OPAL_JOB_RECONNECT_H

#include "opal/util/status.h"

struct reconnection {
    int socket;   /* a PMI-1 socket; -1 if a rank that has joined started this process */
    int lifeline; /* or -1 */
};

enum tern_status reconnect(struct reconnection *found);

#endif
