/* The ranks' standard output and error. A lone rank writes straight to mpirun's, unless its lines
 * are to be tagged. Otherwise each of mpirun's two files has an I/O forwarder. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_STREAMS_H
#define TERN_OMPI_TOOLS_LAUNCHER_STREAMS_H

#include "ompi/tools/launcher/iof.h"
#include "ompi/tools/launcher/options.h"

enum { STREAM_OUTPUT, STREAM_ERRORS, STREAMS };

struct streams {
    struct iof *iofs[STREAMS]; /* both null, or both the same if the files are */
    bool tagged;
    uint32_t debugged_rank; /* gdb needs mpirun's own terminal */
};

struct streams streams_open(const struct options *options);

/* Gives descriptors for a rank, which the caller closes. False, with errno set, if it can't. */
bool streams_add_rank(const struct streams *streams, uint32_t rank, int ends[STREAMS]);

/* Call after the last fork. From then on mpirun's own messages stay in order with the ranks'
 * output. */
void streams_start(const struct streams *streams);

/* Writes the rest. Returns false, having said why, if output was lost. */
bool streams_close(const struct streams *streams, enum iof_ending ending);

#endif
