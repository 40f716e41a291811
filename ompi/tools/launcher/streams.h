/* The ranks' standard output and error. A lone rank writes straight to mpirun's, unless its lines
 * get a prefix or go to files. Otherwise each of mpirun's two files has an I/O forwarder. */
#ifndef TERN_OMPI_TOOLS_LAUNCHER_STREAMS_H
#define TERN_OMPI_TOOLS_LAUNCHER_STREAMS_H

#include "ompi/tools/launcher/iof.h"
#include "ompi/tools/launcher/options.h"

struct streams {
    struct iof *iofs[STREAMS]; /* both null, or both the same if the files are */
    uint32_t ranks;
    struct output_policy policy;
    char *prefix; /* all that goes before a line, from malloc; or null */
};

/* Whether the policy changes the lines or where they go. */
bool streams_are_filtered(const struct output_policy *policy);

/* As tags give it. */
const char *streams_job_number(const struct output_policy *policy);

/* Empties the files that several ranks will append to. Ends mpirun with a message if it can't. */
void streams_empty_shared_files(const struct output_policy *policy, const struct rank_map *map);

/* For that many ranks. */
struct streams streams_open(const struct output_policy *policy, uint32_t ranks);

/* Gives descriptors for a rank, which the caller closes. Returns null, or with errno set the name
 * of what it could not open, which is never freed. */
const char *streams_add_rank(const struct streams *streams, struct pattern_values rank,
                             bool may_prompt, int ends[STREAMS]);

/* Call after the last fork. From then on mpirun's own messages stay in order with the ranks'
 * output. */
void streams_start(const struct streams *streams);

/* Writes the rest. Returns false, having said why, if output was lost. */
bool streams_close(const struct streams *streams, enum iof_ending ending);

#endif
