/* Choosing an algorithm. The first rule that fits the call, and whose algorithm can serve it, wins.
 * The user's rules come before the built-in ones, which end with one that always does.
 *
 * A choice depends only on what is the same in all of a team's processes. */
#ifndef TERN_OMPI_COLL_RULES_H
#define TERN_OMPI_COLL_RULES_H

#include "ompi/coll/catalogue.h"
#include "ompi/coll/coll.h"

/* From `least`, and below `below` unless that is 0. */
struct bounds {
    size_t least, below;
};

struct rule {
    enum algorithm algorithm; /* ALGORITHMS ends a list */
    struct bounds ranks, hosts, bytes;
    size_t least_per_rank;      /* of the bytes */
    size_t most_hosts_per_rank; /* of each host's ranks; 0 for any number */
};

/* For MPI_Init, after the modex's fence, and MPI_Finalize. */
int rules_open(void);
void rules_close(void);

/* Before that fence. */
enum tern_status rules_publish(void);

/* The user's, for each collective; null where there are none. They change only while no thread
 * can be choosing: see replace_coll_rules. */
extern const struct rule *user_rules[COLLECTIVE_KINDS];

/* `bytes` is the length of the vector, or the mean length of a block. `unfit` is the set of
 * algorithms that cannot serve the call, besides those that the team itself rules out. */
enum algorithm coll_choose(const struct coll *coll, enum collective_kind collective, size_t bytes,
                           unsigned unfit);

/* For coll_verbose. Prints a choice the first time that it is made for a team of that shape. */
void rules_report(const struct team *team, enum collective_kind collective, size_t bytes,
                  enum algorithm algorithm);

/* The algorithms that would change the order of operands on this team. */
static inline unsigned unfit_for_order(const struct coll *coll)
{
    const struct split *split = coll->team.split;
    return !coll->reducer.commutative && split && split->groups->members ? ONLY(HIERARCHICAL) : 0;
}

/* The same in processes whose settings let them take part in one collective. */
uint64_t rules_digest(void);

#endif
