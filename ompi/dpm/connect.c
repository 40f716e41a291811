#include "ompi/dpm/connect.h"

#include "ompi/coll/rules.h"
#include "ompi/construct/inter.h"
#include "ompi/core/api.h"
#include "ompi/core/failure.h"
#include "pml/base/engine.h"

#include <stdlib.h>
#include <sys/socket.h>

struct socket_bridge {
    struct bridge bridge;
    int socket;
};

enum tern_status dpm_keep_polling(struct port_waiter *waiter)
{
    (void)waiter;
    pml_drain(runtime.engine, NULL, NULL);
    return TERN_PENDING;
}

uint64_t dpm_host_timeout(void)
{
    return runtime.engine->bml.host.timeout;
}

/* A message's code is an error's class, and its body is then the error's text. */
static int swap(struct bridge *bridge, int error, struct mail local, struct mail *remote)
{
    struct failure own = {0};
    failure_note(&own, error);
    struct port_message in, out = {(uint32_t)error, {local.data, local.bytes}};
    if (error)
        out.body = (struct modex_blob){own.text, strlen(own.text)};
    enum tern_status status = port_swap(CONTAINER_OF(bridge, struct socket_bridge, bridge)->socket,
                                        &(struct port_waiter){dpm_keep_polling}, out, &in);
    *remote = (struct mail){.data = in.body.data, .bytes = in.body.bytes};
    if (error || status != TERN_OK)
        return error ? failure_recall(&own) : error_class_of(status);
    if (!in.code)
        return MPI_SUCCESS;
    return error_fail(in.code <= MPI_ERR_PROC_ABORTED ? (int)in.code : MPI_ERR_OTHER,
                      "in the other group: %.*s", (int)size_min(in.body.bytes, STATUS_TEXT_MAX),
                      in.body.data);
}

/* Processes that chose different algorithms would exchange the wrong bytes. */
static int compare_settings(struct bridge *bridge)
{
    uint64_t own[] = {rules_digest(), runtime.settings.comm_allgather_limit};
    struct mail theirs;
    int error = swap(bridge, MPI_SUCCESS, (struct mail){.data = own, .bytes = sizeof own}, &theirs);
    if (!error && (theirs.bytes != sizeof own || memcmp(own, theirs.data, sizeof own) != 0))
        error = error_fail(MPI_ERR_OTHER,
                           "the two jobs differ in mpi_comm_allgather_limit or in a coll_ "
                           "parameter, but all except coll_verbose must be the same");
    free(theirs.data);
    return error;
}

int dpm_begin(struct creation *creation, MPI_Comm comm, int root, MPI_Comm *made)
{
    int error = creation_begin_intra(creation, comm, MPI_INFO_NULL, made);
    if (!error && (root < 0 || root >= creation->parent->size))
        return error_fail(MPI_ERR_ROOT, "the root %d is not in a group of %d", root,
                          creation->parent->size);
    return error;
}

int dpm_connect_groups(const struct creation *creation, int root, int error, int socket)
{
    struct socket_bridge bridge = {{.swap = swap}, socket};
    struct members members = inter_members_of(creation);
    if (members.rank == root && !error)
        error = compare_settings(&bridge.bridge);
    return inter_create(&members, root, &bridge.bridge, error, creation->made);
}

/* It works without the world model too, so it does not name MPI_COMM_SELF. */
int api_comm_join(int fd, MPI_Comm *intercomm)
{
    struct creation creation;
    int type = 0, error = dpm_begin(&creation, (MPI_Comm)&comm_self, 0, intercomm);
    if (!error && (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) != 0 ||
                   type != SOCK_STREAM))
        error = error_fail(MPI_ERR_ARG, "descriptor %d is not a stream socket", fd);
    return error ? error : dpm_connect_groups(&creation, 0, MPI_SUCCESS, fd);
}
