/* How to fill a fragment in a transport's memory, whose lines the reader has cached.
 *
 * Each way halves the time between some cores and adds half or more between others, and in a
 * virtual machine that changes while a job runs. So two fragments in a row are timed now and then:
 * one filled the favourite way, and one a rival's. */
#ifndef TERN_PML_FILLING_H
#define TERN_PML_FILLING_H

#include "datatype/convertor.h"

enum { FILLING_LEAST_BYTES = 2048 };

enum filling_way {
    FILL_PLAIN,
    FILL_CLEARED,   /* first: memset takes whole lines, where a kernel's narrow stores fetch them */
    FILL_IN_PIECES, /* too short for glibc's `rep movsb`, which can halve the speed of AMD's cores
                     */
    FILL_UNCACHED,  /* see uncached.h */
    FILLING_WAYS,
};

struct filling {
    unsigned ways; /* a bit for each */
    enum filling_way favourite, rival;
    unsigned rival_wins;  /* in a row */
    size_t until_trial;   /* bytes */
    float favourite_cost; /* nanoseconds per byte, between the two halves of a trial */
};

struct filling filling_among(unsigned ways);

/* As dt_pack. */
bool filling_pack(struct filling *filling, const struct dt_buffer *from, size_t offset, void *to,
                  size_t bytes);

#endif
