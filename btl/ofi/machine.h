/* What has to be known of the host before libfabric is loaded, as the library reads its variables
 * only once. */
#ifndef TERN_BTL_OFI_MACHINE_H
#define TERN_BTL_OFI_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

enum ofi_userfaultfd { OFI_NO_USERFAULTFD, OFI_USER_FAULTS_ONLY, OFI_ALL_FAULTS };

struct ofi_machine {
    bool has_verbs; /* EFA and Omni-Path count too */
    bool has_slingshot;
    bool has_shared_queues; /* every verbs device is known to have shared receive queues */
    bool copies_on_fork;    /* the kernel gives a child its own copy of pinned pages */
    bool has_kdreg2;
    enum ofi_userfaultfd userfaultfd;
    size_t lock_limit; /* `ulimit -l`; SIZE_MAX if the kernel does not enforce one */
};

struct ofi_machine ofi_survey(void);

#endif
