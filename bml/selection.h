/* Which transports a process opens. */
#ifndef TERN_BML_SELECTION_H
#define TERN_BML_SELECTION_H

#include "bml/bml.h"

/* Completes `bml->host` from the parameters, and opens what they select and the job can use. */
enum tern_status bml_open_selected(struct bml *bml);

/* Why that host would not open the transport, with parameter btl as it is; null if it would. */
const char *bml_why_passed_over(struct btl_host *host, const struct btl_component *component);

/* The value of btl_base_module_path. */
const char *bml_module_path(void);

static inline bool bml_spans_hosts(const struct bml *bml)
{
    return bml->host->exchange->local_count < bml->host->exchange->size;
}

#endif
