/* Spreading bulk data over a route's rails by their measured speeds.
 *
 * Each piece is timed from its start, or from the end of the one before it on its rail. A rail gets
 * pieces in proportion to its speed, and no more than lets all rails finish together. */
#ifndef TERN_BML_RAILS_H
#define TERN_BML_RAILS_H

#include "btl/btl.h"
#include "opal/util/estimator.h"

enum { BML_MAX_RAILS = BTL_MAX_RAILS };

struct bml_rail {
    struct btl_endpoint *endpoint;
    size_t pieces, in_flight;
    float cost, measured;  /* its estimate, and the bytes behind that with older ones faded; or 0 */
    uint64_t oldest_began; /* when its oldest piece started, or the one before it ended */
    size_t passed_over;    /* bytes that others have carried since it last did */
};

/* Starts as all zeros. */
struct bml_rails {
    size_t count;
    struct bml_rail rails[BML_MAX_RAILS];
};

/* One piece of a message, and the rail that carries it. */
struct bml_flight {
    struct btl_endpoint *endpoint;
    uint32_t index;        /* of the endpoint in the list of rails */
    struct bml_rail *rail; /* null if there is only one, and nothing to measure */
    size_t bytes;
};

struct bml_demand {
    size_t remaining; /* bytes of the message that are not yet under way */
    size_t longest;   /* piece */
    size_t depth;     /* pieces in flight on a rail */
    bool insistent;   /* it cannot wait for another piece to finish */
};

/* Chooses the next piece's rail and length. False if it is better to wait for one to finish. */
bool bml_rails_plan(struct bml_rails *rails, struct btl_endpoint *first, struct bml_demand demand,
                    uint64_t now, struct bml_flight *flight);

/* The piece may have become shorter than planned. */
void bml_flight_begin(struct bml_flight *flight, size_t bytes, uint64_t now);
void bml_flight_end(const struct bml_flight *flight, bool arrived, uint64_t now);

/* The rail that the other end means by `index`. */
static inline struct btl_endpoint *bml_rail_at(struct btl_endpoint *first, uint32_t index)
{
    struct btl_endpoint *endpoint = first;
    for (index %= BML_MAX_RAILS; index > 0; index--)
        endpoint = endpoint->next_rail ? endpoint->next_rail : first;
    return endpoint;
}

#endif
