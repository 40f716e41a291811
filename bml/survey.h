/* Which transports would work on this host, found by opening each as a job would. No peer is
 * contacted. Only tern_info links this. */
#ifndef TERN_BML_SURVEY_H
#define TERN_BML_SURVEY_H

#include "bml/adapters.h"
#include "bml/pinning.h"

#include <stdbool.h>

struct survey_finding {
    const char *name;
    bool is_available;
    bool is_selected;             /* with parameter btl as it is, by a job that has use for it */
    char reason[STATUS_TEXT_MAX]; /* why it is not available, or not selected; else "" */
    /* What the only rank of this host would take, if it ran where this process does. */
    size_t adapter_count;
    struct adapter_choice adapters[BML_MAX_ADAPTERS];
    char registration[PINNING_TEXT_MAX]; /* "" if it needs none */
};

/* Calls `found` for each transport that is built in or installed, and for each module of
 * `expected`, which ends with a null. */
void survey_transports(const char *const *expected,
                       void (*found)(const struct survey_finding *finding));

/* Opens and closes those built in that stay within a host, which then report their values in force.
 */
void survey_open_local_transports(void);

#endif
