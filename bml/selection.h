/* Which transports a process opens. */
#ifndef TERN_BML_SELECTION_H
#define TERN_BML_SELECTION_H

#include "bml/bml.h"

/* Completes `bml->host` from the parameters, and opens what they select and the job can use. */
enum tern_status bml_open_selected(struct bml *bml);

static inline bool bml_spans_hosts(const struct bml *bml)
{
    return bml->host->exchange->local_count < bml->host->exchange->size;
}

#endif
