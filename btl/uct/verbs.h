/* The two things that the transport needs from libibverbs, beneath UCX. */
#ifndef TERN_BTL_UCT_VERBS_H
#define TERN_BTL_UCT_VERBS_H

#include "btl/uct/library.h"

/* Whether fork gives a child its own copy of pinned pages, as Linux does since 5.13. Otherwise they
 * must be kept from the child, or the parent's next store would part it from its adapter. */
bool verbs_fork_copies_pinned_pages(void);

/* UCX's ud_verbs aborts the process at a completion with an error, which Soft-RoCE gives for any
 * datagram sent while the link is down. A guard takes such completions away before UCX sees them.
 * The interface is dead from then on. */
struct verbs_guard;

/* Guards the domain's interfaces, but for the one whose event descriptor is `spared`: ud does not
 * tell its own. Null if that cannot be done, or has been. */
struct verbs_guard *verbs_guard(uct_md_h md, int spared);
/* These two accept null. The second comes after the interface is closed, and before its domain. */
bool verbs_guard_has_tripped(const struct verbs_guard *guard);
void verbs_guard_end(struct verbs_guard *guard);

#endif
