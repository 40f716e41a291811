/* Copying to and from a buffer in a peer's heap, which this process maps: see opal/heap/heap.h. Any
 * layout will do at either end, and once the buffer is mapped a copy makes no system call. */
#ifndef TERN_BML_MAPPED_H
#define TERN_BML_MAPPED_H

#include "bml/rdma.h"
#include "datatype/description.h"

/* Describes a buffer to a peer. Only `base` travels for one that is contiguous. */
struct bml_mapped {
    uint64_t base;   /* as an offset in the heap's file, modulo 2^64 */
    uint64_t begins; /* where a view begins in the stream of the buffer behind it */
    uint64_t size, span;
    int64_t offset, extent;
    uint64_t id, length; /* of the description of the layout's node; 0 if it has none */
    union {
        char inside[DT_DESCRIPTION_SHORT]; /* only `length` of them travel */
        uint64_t outside;                  /* the offset of a longer one */
    } description;
};

/* Returns how many bytes of `mapped` are to travel; 0 if the buffer is not in the heap, or the peer
 * is less than `least` able to map it. */
size_t bml_describe_mapped(struct bml_mapped *mapped, const struct bml_peer *peer,
                           const struct dt_buffer *data, enum btl_sharing least);

/* Copies a range of the stream from or to a remote buffer that `is_mapped`. False, having copied
 * nothing, if that cannot be mapped or the peer has given up on this process. */
bool bml_copy_mapped(struct bml_peer *peer, enum bml_direction direction,
                     const struct bml_remote *remote, const struct dt_buffer *data,
                     struct span range);

/* Frees the peer's layouts, which are kept for its later messages. */
void bml_forget_layouts(struct bml_peer *peer);

#endif
