/* Whether to clear a transport's memory before packing into it.
 *
 * A kernel's narrow stores fetch each line from the reader's cache only to overwrite it, while
 * memset takes whole lines without that. Between some cores this halves the time, and between
 * others it adds half. So two fragments in a row are timed now and then, one each way. */
#ifndef TERN_PML_CLEARING_H
#define TERN_PML_CLEARING_H

#include "datatype/convertor.h"

enum { CLEARING_LEAST_BYTES = 2048 };

/* Starts as all zeros. */
struct clearing {
    int votes; /* for it, less those against */
    unsigned until_trial;
    float plain_cost; /* nanoseconds per byte, between the two halves of a trial */
};

/* As dt_pack, for a buffer with a layout. */
bool clearing_pack(struct clearing *clearing, const struct dt_buffer *from, size_t offset, void *to,
                   size_t bytes);

#endif
