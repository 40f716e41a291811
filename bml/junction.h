/* A junction joins two groups that have met (see meeting.h): this process's, which is the near
 * side, and the far side. It is a mesh of its own over both, so shared memory and every network
 * work between jobs as they do within one.
 *
 * Two processes of different jobs always use the first junction that joined them. So it cannot
 * close merely because a communicator was freed at one end. It closes once the jobs that it leads
 * to have ended, and the engine's owner no longer names their ranks. */
#ifndef TERN_BML_JUNCTION_H
#define TERN_BML_JUNCTION_H

#include "bml/process.h"
#include "opal/job/modex.h"

struct bml_junction {
    struct link in_all;
    struct btl_host host;
    struct bml_mesh mesh;
    bool is_open; /* it is polled, and may carry packets */

    /* Ranks of the mesh are those of one side, and then those of the other. */
    struct exchange exchange;
    struct junction_member {
        uint32_t process; /* if the junction leads to it; otherwise this process's own index */
        uint32_t node;    /* the lowest rank on its host */
        struct modex_blob entry; /* within `sides` */
    } * members;
    struct modex_blob own_entry, sides[2];

    size_t job_count;
    struct bml_job **jobs; /* the other jobs that have a rank on the far side */
};

/* Of `size` ranks, with no transports yet; null without memory. */
struct bml_junction *junction_new(struct bml *bml, uint32_t rank, uint32_t size);

/* Makes the job one of `jobs`, unless it is. False without memory. */
bool junction_hold_job(struct bml_junction *junction, struct bml_job *job);

/* Closes the transports, and frees the junction and the peers that it leads to. */
void junction_close(struct bml_junction *junction);

/* The process that has this rank in the host's mesh, which may be this job's. */
uint32_t junction_process_at(const struct btl_host *host, uint32_t rank);

/* The mesh that leads to a foreign peer, and the peer's rank in it. TERN_PENDING while another
 * thread may be opening it. */
enum tern_status junction_find_mesh(struct bml_peer *peer, struct bml_mesh **mesh, uint32_t *rank);

/* Looks for jobs that have ended, and frees what was kept for those found earlier. Not from within
 * a poll. */
void junction_sweep(struct bml *bml);

/* For the end of the engine, as mesh_has_delivered and mesh_close. */
bool junction_all_have_delivered(struct bml *bml);
void junction_close_all(struct bml *bml);

#endif
