/* The program's ports: opening, closing, accepting and connecting. */
#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/info.h"
#include "ompi/dpm/connect.h"
#include "ompi/dpm/dpm.h"
#include "opal/sys/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert(JOB_PORT_MAX <= MPI_MAX_PORT_NAME, "");

struct open_port {
    struct link link;
    struct bml_port *port;
    size_t users;          /* the list, and each thread that is accepting */
    atomic_bool is_closed; /* so those threads are to stop */
    char name[JOB_PORT_MAX];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct link ports = {&ports, &ports};

struct patience {
    struct port_waiter waiter;
    const struct open_port *port; /* that is accepting; or null */
    uint64_t began, limit;        /* the second is 0 for none */
};

/* ---- Opening and closing ---- */

int api_open_port(MPI_Info info, char *port_name)
{
    int error = info_check(info);
    struct open_port *self = error ? NULL : calloc(1, sizeof *self);
    if (!self)
        return error ? error : error_no_memory();
    enum tern_status status = port_open(&self->port, self->name);
    if (status != TERN_OK) {
        free(self);
        return status == TERN_NO_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_PORT;
    }
    argument_copy_text(port_name, MPI_MAX_PORT_NAME, self->name);
    self->users = 1;
    pthread_mutex_lock(&mutex);
    list_append(&ports, &self->link);
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

/* Makes the caller a user. To close the port, it takes the list's place instead. */
static int take(const char *name, bool closes, struct open_port **taken)
{
    *taken = NULL;
    pthread_mutex_lock(&mutex);
    LIST_EACH (struct open_port, self, &ports, link)
        if (strcmp(self->name, name) == 0) {
            *taken = self;
            self->is_closed = closes;
            if (closes)
                list_remove(&self->link);
            else
                self->users++;
        }
    pthread_mutex_unlock(&mutex);
    /* Only the start of a name is shown, as the rest is its secret. */
    return *taken ? MPI_SUCCESS
                  : error_fail(MPI_ERR_PORT, "this process has no open port named \"%.12s%s\"",
                               name, strlen(name) > 12 ? "..." : "");
}

static void release(struct open_port *self)
{
    pthread_mutex_lock(&mutex);
    bool is_last = --self->users == 0;
    pthread_mutex_unlock(&mutex);
    if (is_last) {
        port_close(self->port);
        free(self);
    }
}

int api_close_port(const char *port_name)
{
    struct open_port *self;
    int error = take(port_name, true, &self);
    if (!error)
        release(self);
    return error;
}

void dpm_close(void)
{
    while (!list_is_empty(&ports))
        release(CONTAINER_OF(list_take_first(&ports), struct open_port, link));
    group_set_first_foreign(UINT32_MAX);
}

/* ---- Accepting and connecting ---- */

static enum tern_status check_patience(struct port_waiter *waiter)
{
    const struct patience *patience = CONTAINER_OF(waiter, struct patience, waiter);
    if (patience->port && patience->port->is_closed)
        return status_fail(TERN_NOT_FOUND, "another thread has closed the port");
    if (patience->limit && clock_nanoseconds() - patience->began > patience->limit)
        return status_fail(TERN_NOT_FOUND,
                           patience->port
                               ? "no process has connected to the port within %g s"
                               : "the port has not accepted within %g s; to wait longer, "
                                 "set the info key timeout or parameter "
                                 "mpi_connect_timeout",
                           (double)patience->limit / SECOND);
    return dpm_keep_polling(waiter);
}

static int read_arguments(const char *port_name, MPI_Info info, size_t seconds,
                          struct patience *patience)
{
    static const struct param timeout = {"timeout", PARAM_SECONDS, .max = UINT32_MAX};
    char value[MPI_MAX_INFO_VAL];
    int error = argument_check_pointer("port_name", port_name);
    if (error || (error = info_check(info)))
        return error;
    if (info_find(info, timeout.name, value) && param_parse(&timeout, value, &seconds) != TERN_OK)
        return error_fail(MPI_ERR_INFO_VALUE,
                          "the info key timeout is \"%.40s\", not a whole number of seconds",
                          value);
    *patience = (struct patience){{check_patience}, NULL, clock_nanoseconds(), seconds * SECOND};
    return MPI_SUCCESS;
}

static int class_of(enum tern_status status)
{
    return status == TERN_OK          ? MPI_SUCCESS
           : status == TERN_NOT_FOUND ? MPI_ERR_PORT
                                      : error_class_of(status);
}

static int accept_at_root(const char *port_name, MPI_Info info, int *socket)
{
    struct patience patience;
    struct open_port *self;
    int error = read_arguments(port_name, info, 0, &patience);
    if (error || (error = take(port_name, false, &self)))
        return error;
    patience.port = self;
    error = class_of(port_accept(self->port, dpm_host_timeout(), &patience.waiter, socket));
    release(self);
    return error;
}

static int connect_at_root(const char *port_name, MPI_Info info, int *socket)
{
    struct patience patience;
    int error = read_arguments(port_name, info, runtime.settings.connect_timeout, &patience);
    return error ? error
                 : class_of(port_connect(port_name, dpm_host_timeout(), &patience.waiter, socket));
}

static int run(int (*at_root)(const char *, MPI_Info, int *), const char *port_name, MPI_Info info,
               int root, MPI_Comm comm, MPI_Comm *newcomm)
{
    struct creation creation;
    int socket = -1, error = dpm_begin(&creation, comm, root, newcomm);
    if (error)
        return error;
    if (creation.parent->rank == root)
        error = at_root(port_name, info, &socket);
    error = dpm_connect_groups(&creation, root, error, socket);
    if (socket >= 0)
        close(socket);
    return error;
}

int api_comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                    MPI_Comm *newcomm)
{
    return run(accept_at_root, port_name, info, root, comm, newcomm);
}

int api_comm_connect(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                     MPI_Comm *newcomm)
{
    return run(connect_at_root, port_name, info, root, comm, newcomm);
}
