#include "contrib/openmpi/meeting.h"

#include <ompi/mca/coll/coll.h>

/* Both groups have just agreed on a context id, so a leader that misses the first round for long is
 * not using this PML. The later rounds get as long as Open MPI's own. */
enum { LEADER = 0, FIRST_ROUND_SECONDS = 60, ROUND_SECONDS = 600, KEY_BYTES = 96 };

#define COLLECTIVE(name, comm, ...)                                                                \
    checked((comm)->c_coll->coll_##name(__VA_ARGS__, comm, (comm)->c_coll->coll_##name##_module))

static enum tern_status failed_elsewhere(void)
{
    return status_fail(TERN_FAILED, "another process failed to connect the two groups");
}

static enum tern_status checked(int error)
{
    return error ? failed_elsewhere() : TERN_OK;
}

static enum tern_status allocated(const void *memory)
{
    return memory ? TERN_OK : status_fail(TERN_NO_MEMORY, "out of memory");
}

/* Fails in the whole group if it has failed in any member. */
static enum tern_status agree(ompi_communicator_t *local, enum tern_status status)
{
    int is_well = status == TERN_OK, all_are = false;
    local->c_coll->coll_allreduce(&is_well, &all_are, 1, MPI_INT, MPI_MIN, local,
                                  local->c_coll->coll_allreduce_module);
    return is_well && !all_are ? failed_elsewhere() : status;
}

/* `all` gets a spare byte at its end. `counts` has room for two numbers a rank. */
static enum tern_status concatenate(ompi_communicator_t *local, struct modex_blob own, int *counts,
                                    struct modex_blob *all)
{
    int size = ompi_comm_size(local), count = (int)own.bytes, *offsets = counts + size;
    enum tern_status status = COLLECTIVE(allgather, local, &count, 1, MPI_INT, counts, 1, MPI_INT);
    for (int rank = 0; status == TERN_OK && rank < size; rank++) {
        offsets[rank] = (int)all->bytes;
        if ((all->bytes += (size_t)counts[rank]) >= INT_MAX)
            status = status_fail(TERN_OVERFLOW, "the group's addresses take more than 2 GiB");
    }
    if (status == TERN_OK)
        status = allocated(all->data = malloc(all->bytes + 1));
    if ((status = agree(local, status)) != TERN_OK || !all->bytes)
        return status;
    return COLLECTIVE(allgatherv, local, own.data, count, MPI_BYTE, all->data, counts, offsets,
                      MPI_BYTE);
}

/* No two meetings of one leader have the same context id at once, and a lookup consumes its key. */
static void make_key(char key[KEY_BYTES], const struct meeting *meeting, ompi_group_t *from)
{
    opal_process_name_t name = ompi_group_get_proc_name(from, LEADER);
    snprintf(key, KEY_BYTES, "pml.tern.%u.%u.%u.%u", name.jobid, name.vpid,
             host_context(meeting->comm), meeting->round);
}

/* A last byte tells whether the group has succeeded. */
static enum tern_status swap(const struct meeting *meeting, enum tern_status status,
                             struct modex_blob near, struct modex_blob *far)
{
    char own_key[KEY_BYTES], far_key[KEY_BYTES], failure = false;
    make_key(own_key, meeting, meeting->comm->c_local_group);
    make_key(far_key, meeting, meeting->comm->c_remote_group);
    if (status == TERN_OK)
        near.data[near.bytes++] = true;
    else
        near = (struct modex_blob){&failure, 1};
    *far = host_swap(own_key, near, far_key, meeting->round ? ROUND_SECONDS : FIRST_ROUND_SECONDS);
    if (status != TERN_OK)
        return status;
    if (!far->bytes)
        return status_fail(TERN_UNREACHABLE, "the other group does not answer; every job that is "
                                             "to connect needs --mca pml tern");
    return far->data[--far->bytes] ? TERN_OK : failed_elsewhere();
}

/* The leader's `status` and `far` go to the whole group. */
static enum tern_status share(ompi_communicator_t *local, enum tern_status status,
                              struct modex_blob *far)
{
    int bytes = (int)far->bytes;
    if ((status = agree(local, status)) != TERN_OK ||
        (status = COLLECTIVE(bcast, local, &bytes, 1, MPI_INT, LEADER)) != TERN_OK || !bytes)
        return status;
    if (!far->data)
        *far = (struct modex_blob){malloc((size_t)bytes), (size_t)bytes};
    status = agree(local, allocated(far->data));
    return status == TERN_OK ? COLLECTIVE(bcast, local, far->data, bytes, MPI_BYTE, LEADER)
                             : status;
}

static enum tern_status allgather(struct bml_meeting *engine, enum tern_status status,
                                  struct modex_blob own, struct modex_blob groups[2])
{
    struct meeting *meeting = CONTAINER_OF(engine, struct meeting, engine);
    ompi_communicator_t *local = meeting->comm->c_local_comm;
    struct modex_blob near = {0}, far = {0};
    int *counts = calloc(2 * (size_t)ompi_comm_size(local), sizeof *counts);
    if ((status = agree(local, status == TERN_OK ? allocated(counts) : status)) == TERN_OK)
        status = concatenate(local, own, counts, &near);
    free(counts);
    if (engine->rank == LEADER)
        status = swap(meeting, status, near, &far);
    meeting->round++;
    if ((status = share(local, status, &far)) == TERN_OK) {
        groups[MEETING_NEAR] = near;
        groups[MEETING_FAR] = far;
    } else {
        free(near.data);
        free(far.data);
    }
    return status;
}

enum tern_status meeting_hold(struct meeting *meeting)
{
    meeting->engine.rank = (uint32_t)meeting->comm->c_my_rank;
    meeting->engine.allgather = allgather;
    return pml_meet(adapter.engine, &meeting->engine);
}
