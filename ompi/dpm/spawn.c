/* Spawning. The root opens a port and has the launcher start the children, who connect to it as
 * they join their job. The launcher is asked under the engine's lock, as for any look-up. */
#include "ompi/coll/tag.h"
#include "ompi/construct/inter.h"
#include "ompi/core/api.h"
#include "ompi/core/failure.h"
#include "ompi/core/info.h"
#include "ompi/dpm/connect.h"
#include "ompi/dpm/dpm.h"
#include "pml/base/engine.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The arguments that count only at the root. */
struct order {
    int count;
    char *const *commands;
    char **const *arguments;
    const int *sizes;
    const MPI_Info *infos;
};

enum key { KEY_WDIR, KEY_PATH, KEY_HOST, KEY_HOSTFILE, KEY_ENV, KEYS };

struct birth {
    struct port_waiter waiter;
    struct job_program *programs;
    char (*values)[KEYS][MPI_MAX_INFO_VAL]; /* of each program's info */
    int total;
    struct bml_port *port;
    struct job_spawn *spawn;
    int socket;
};

/* ---- At the root ---- */

static const char *value_of(struct birth *birth, int index, MPI_Info info, enum key key)
{
    static const char *const names[KEYS] = {"wdir", "path", "host", "hostfile", "env"};
    char *value = birth->values[index][key];
    return info_find(info, names[key], value) ? value : NULL;
}

static int describe_program(struct birth *birth, const struct order *order, int index)
{
    MPI_Info info = order->infos[index];
    int size = order->sizes[index],
        error = argument_check_pointer("command", order->commands[index]);
    if (error || (error = info_check(info)))
        return error;
    if (size <= 0 || size > INT_MAX - birth->total)
        return error_fail(MPI_ERR_ARG, "cannot start %d processes of '%.200s'", size,
                          order->commands[index]);
    birth->total += size;
    birth->programs[index] =
        (struct job_program){.command = order->commands[index],
                             .arguments = order->arguments ? order->arguments[index] : NULL,
                             .count = (uint32_t)size,
                             .directory = value_of(birth, index, info, KEY_WDIR),
                             .path = value_of(birth, index, info, KEY_PATH),
                             .host = value_of(birth, index, info, KEY_HOST),
                             .hostfile = value_of(birth, index, info, KEY_HOSTFILE),
                             .environment = value_of(birth, index, info, KEY_ENV)};
    return MPI_SUCCESS;
}

static int describe_programs(struct birth *birth, const struct order *order)
{
    if (order->count <= 0)
        return error_fail(MPI_ERR_ARG, "the number of commands is %d", order->count);
    int error = argument_check_pointer("array_of_commands", order->commands);
    if (error || (error = argument_check_pointer("array_of_maxprocs", order->sizes)) ||
        (error = argument_check_pointer("array_of_info", order->infos)))
        return error;
    if (!(birth->programs = calloc((size_t)order->count, sizeof *birth->programs)) ||
        !(birth->values = calloc((size_t)order->count, sizeof *birth->values)))
        return error_no_memory();
    for (int index = 0; !error && index < order->count; index++)
        error = describe_program(birth, order, index);
    if (error)
        birth->total = 0;
    return error;
}

static enum tern_status check_children(struct port_waiter *waiter)
{
    dpm_keep_polling(waiter);
    pml_lock(runtime.engine);
    enum tern_status status = job_spawn_check(CONTAINER_OF(waiter, struct birth, waiter)->spawn);
    pml_unlock(runtime.engine);
    return status;
}

static int start_children(struct birth *birth, const struct order *order)
{
    char name[JOB_PORT_MAX];
    struct job_spawn *spawn;
    int error = describe_programs(birth, order);
    if (error)
        return error;
    enum tern_status status = port_open(&birth->port, name);
    if (status != TERN_OK)
        return MPI_ERR_SPAWN;
    pml_lock(runtime.engine);
    status = job_spawn(runtime.job, birth->programs, (size_t)order->count, name, &spawn);
    pml_unlock(runtime.engine);
    if (status != TERN_OK)
        return MPI_ERR_SPAWN;
    birth->spawn = spawn;
    status = port_accept(birth->port, dpm_host_timeout(), &birth->waiter, &birth->socket);
    return status == TERN_OK ? MPI_SUCCESS : MPI_ERR_SPAWN;
}

/* The children are ended first, so that they do not report the loss of the connection. */
static void end_birth(struct birth *birth, bool has_connected)
{
    if (birth->spawn) {
        pml_lock(runtime.engine);
        job_spawn_end(birth->spawn, has_connected);
        pml_unlock(runtime.engine);
    }
    if (birth->socket >= 0)
        close(birth->socket);
    if (birth->port)
        port_close(birth->port);
    free(birth->programs);
    free(birth->values);
}

/* ---- In every parent ---- */

static int spawn(const struct order *order, int root, MPI_Comm comm, MPI_Comm *intercomm,
                 int errcodes[])
{
    struct creation creation;
    struct birth birth = {.waiter = {check_children}, .socket = -1};
    struct failure failure = {0};
    int error = dpm_begin(&creation, comm, root, intercomm);
    if (error)
        return error;
    struct members parents = inter_members_of(&creation);
    if (parents.rank == root)
        failure_note(&failure, start_children(&birth, order));
    members_bcast(&parents, root, MPI_SUCCESS,
                  &(struct mail){.data = &birth.total, .bytes = sizeof birth.total});
    error = dpm_connect_groups(&creation, root, failure_recall(&failure), birth.socket);
    failure_note(&failure, error && birth.total ? MPI_ERR_SPAWN : error);
    end_birth(&birth, !error);
    for (int i = 0; errcodes != MPI_ERRCODES_IGNORE && i < birth.total; i++)
        errcodes[i] = failure.error;
    return failure_recall(&failure);
}

int api_comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root,
                   MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    struct order order = {1, (char *const *)&command, &argv, &maxprocs, &info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}

int api_comm_spawn_multiple(int count, char *array_of_commands[], char **array_of_argv[],
                            const int array_of_maxprocs[], const MPI_Info array_of_info[], int root,
                            MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    struct order order = {count, array_of_commands, array_of_argv, array_of_maxprocs,
                          array_of_info};
    return spawn(&order, root, comm, intercomm, array_of_errcodes);
}

/* ---- In the children ---- */

/* The parents accept once, but a session may open the engine again after MPI_Finalize. */
int dpm_open(void)
{
    static bool has_called_parents;
    const char *port = runtime.job->parent_port;
    MPI_Comm parent;
    struct creation creation = {&comm_world, 0, 0, &parent};
    int socket = -1, error = MPI_SUCCESS;
    if (!port || has_called_parents)
        return MPI_SUCCESS;
    has_called_parents = true;
    creation.tag = coll_next_tag(&comm_world, COLLECTIVE_BLOCKING);
    if (comm_world.rank == 0 &&
        port_connect(port, dpm_host_timeout(), &(struct port_waiter){dpm_keep_polling}, &socket) !=
            TERN_OK)
        error = MPI_ERR_SPAWN;
    error = dpm_connect_groups(&creation, 0, error, socket);
    if (socket >= 0)
        close(socket);
    if (error)
        return error_fail(error, "cannot connect to the parent job: %s", status_text());
    comm_parent = comm_find(parent);
    comm_open_attributes(); /* the universe holds the parents too */
    return api_comm_set_name(parent, "MPI_COMM_PARENT");
}
