/* A message's envelope, and the links by which the matcher holds a receive. */
#ifndef TERN_PML_BASE_ENVELOPE_H
#define TERN_PML_BASE_ENVELOPE_H

#include "opal/util/list.h"

#include <stdint.h>

enum { MATCH_ANY = -1 };

/* As a receive's match bits, its source and its tag may each be MATCH_ANY. */
struct pml_envelope {
    uint32_t context;
    int32_t source;
    int64_t tag; /* fits 32 bits; but compilers keep 16 bytes in registers, and not 12 */
};

/* Added to a receive's tag, this makes it fit no message. */
static const int64_t MATCH_NEVER = INT64_C(1) << 32;

static inline struct pml_envelope match_plain_bits(struct pml_envelope bits)
{
    return (struct pml_envelope){bits.context, bits.source, (int32_t)bits.tag};
}

static inline bool match_fits(struct pml_envelope bits, struct pml_envelope envelope)
{
    return bits.context == envelope.context &&
           (bits.source == envelope.source || bits.source == MATCH_ANY) &&
           (bits.tag == envelope.tag || bits.tag == MATCH_ANY);
}

/* See match/index.h. */
struct index_entry {
    struct link same;          /* a ring of the items with this envelope */
    struct index_entry *chain; /* in the oldest of them: the oldest of the bucket's next envelope */
};

struct match_receive {
    struct link order;
    struct pml_envelope bits;
    bool indexed;
    uint64_t age; /* when indexed: smaller is older */
    struct index_entry entry;
};

#endif
