/* Spawning through Tern's mpirun: the one that started this process, or else one that this process
 * starts for the purpose, and that adopts it. */
#include "opal/job/own_mpirun.h"
#include "opal/job/spawn.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static enum tern_status get_adopted(struct job_client *client)
{
    int connection = -1;
    enum tern_status status = own_mpirun_start(WIRE_ADOPT_OPTION, &connection);
    if (status == TERN_OK && (status = pmi1_socket_open(&client->adopter, connection)) != TERN_OK)
        close(connection);
    return status;
}

static struct {
    pid_t parent;
    int status;
} childrens_failure;

/* glibc lets an exit handler call exit, and then runs the remaining handlers. */
static void replace_success(int status, void *unused)
{
    (void)unused;
    if (!status && childrens_failure.parent == getpid())
        exit(childrens_failure.status);
}

/* The launcher sees only this process's status, so the children's failure becomes that. */
static void wait_for_children(struct pmi1_socket *socket)
{
    if (pmi1_request(socket, WIRE_SPAWN_WAIT, "cmd=" WIRE_SPAWN_WAIT "\n") != TERN_OK)
        return;
    int32_t status = wire_number_field(socket->reply, "status");
    if (status <= 0 || childrens_failure.status)
        return;
    childrens_failure.parent = getpid();
    childrens_failure.status = status;
    on_exit(replace_success, NULL);
}

void job_leave_adopter(struct job_client *client)
{
    struct pmi1_socket *socket = &client->adopter;
    if (!socket->reply)
        return;
    /* A launcher such as srun kills what a rank leaves running, so there the rank waits. */
    if (client->owner == getpid() && client->protocol != &job_singleton)
        wait_for_children(socket);
    else if (client->owner == getpid())
        pmi1_request(socket, "finalize_ack", "cmd=finalize\n");
    close(socket->descriptor);
    free(socket->reply);
}

static struct pmi1_socket *socket_to_mpirun(struct job_client *client)
{
    return client->has_mpirun ? client->protocol->idle_socket(client) : &client->adopter;
}

static enum tern_status receive_state(struct pmi1_socket *socket, enum tern_status sent)
{
    enum tern_status status = sent == TERN_OK ? pmi1_receive(socket, WIRE_SPAWN_STATE, true) : sent;
    const char *failure = status == TERN_OK ? wire_text(socket->reply) : NULL;
    return failure ? status_fail(TERN_FAILED, "%s", failure) : status;
}

/* A file at its start; or -1, with errno set. */
static int file_of(struct modex_blob bytes)
{
    int file = memfd_create("spawn", MFD_CLOEXEC);
    for (size_t done = 0; file >= 0 && done < bytes.bytes;) {
        ssize_t written = pwrite(file, bytes.data + done, bytes.bytes - done, (off_t)done);
        if (written < 0) {
            close(file);
            return -1;
        }
        done += (size_t)written;
    }
    return file;
}

static enum tern_status start(struct job_spawn *spawn, const struct spawn_request *request,
                              struct modex_blob bytes)
{
    struct job_client *client = spawn->client;
    enum tern_status status =
        client->has_mpirun || client->adopter.reply ? TERN_OK : get_adopted(client);
    if (status != TERN_OK)
        return status;
    int file = file_of(bytes);
    if (file < 0)
        return status_fail(TERN_FAILED, "cannot describe the spawn: %s", strerror(errno));
    struct pmi1_socket *socket = socket_to_mpirun(client);
    char line[WIRE_KEY_MAX];
    snprintf(line, sizeof line, "cmd=" WIRE_SPAWN " size=%" PRIu32 "\n", request->size);
    status = receive_state(
        socket, wire_send(socket->descriptor, line, file)
                    ? TERN_OK
                    : status_fail(TERN_UNREACHABLE, "cannot reach mpirun: %s", strerror(errno)));
    close(file);
    if (status == TERN_OK)
        spawn->id = (uint64_t)wire_number_field(socket->reply, "id");
    return status;
}

static enum tern_status check(struct job_spawn *spawn)
{
    struct pmi1_socket *socket = socket_to_mpirun(spawn->client);
    enum tern_status status = receive_state(
        socket, pmi1_send(socket, "cmd=" WIRE_SPAWN_CHECK " id=%" PRIu64 "\n", spawn->id));
    return status == TERN_OK ? TERN_PENDING : status;
}

static void end(struct job_spawn *spawn, bool has_connected)
{
    pmi1_request(socket_to_mpirun(spawn->client), WIRE_SPAWN_STATE,
                 "cmd=" WIRE_SPAWN_END " id=%" PRIu64 " connected=%d\n", spawn->id, has_connected);
}

const struct spawn_route spawn_by_mpirun = {start, check, end};
