/* Which transports a process opens. */
#ifndef TERN_BML_SELECTION_H
#define TERN_BML_SELECTION_H

#include "bml/bml.h"

/* The BML's own parameter table, then its built-in transports'; null past the last. */
const struct param_table *bml_param_table(size_t index);

/* The tables of the modules in the search path; null past the last. */
const struct param_table *bml_module_param_table(size_t index);

/* The same, for only the modules that bml_open would load for this job. */
const struct param_table *bml_chosen_module_param_table(struct exchange *exchange, size_t index);

/* Completes the mesh's host from the parameters, and opens what they select and its processes can
 * use. */
enum tern_status bml_open_selected(struct bml_mesh *mesh);

/* Why that host would not open the transport, with parameter btl as it is; null if it would. */
const char *bml_why_passed_over(struct btl_host *host, const struct btl_component *component);

/* The value of btl_base_module_path. */
const char *bml_module_path(void);

/* How many adapters a rank may use at once. */
size_t bml_most_rails(void);

static inline bool bml_spans_hosts(const struct btl_host *host)
{
    return host->exchange->local_count < host->exchange->size;
}

#endif
