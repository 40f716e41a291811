#include "opal/job/hydra.h"

#include "opal/job/own_mpirun.h"

#include <inttypes.h>
#include <string.h>

/* Hydra before 4.1 reads a request into a buffer of 64 KiB. */
enum { HOSTS_MAX = 60000 };

static struct pmi1_socket *socket_of(struct board *board)
{
    struct job_client *client = CONTAINER_OF(board, struct hydra_board, board)->client;
    return client->protocol->idle_socket(client);
}

static enum tern_status hydra_post(struct board *board, const char *key, const char *text)
{
    enum tern_status status = pmi1_request(socket_of(board), "publish_result",
                                           "cmd=publish_name service=%s port=%s\n", key, text);
    return status == TERN_NOT_FOUND ? TERN_BAD_VALUE : status;
}

static enum tern_status hydra_read(struct board *board, const char *key, struct chunk *chunk)
{
    struct pmi1_socket *socket = socket_of(board);
    enum tern_status status =
        pmi1_request(socket, "lookup_result", "cmd=lookup_name service=%s\n", key);
    if (status == TERN_OK && !wire_field(socket->reply, "port", chunk->text, sizeof chunk->text))
        return TERN_NOT_FOUND;
    return status;
}

static void hydra_withdraw(struct board *board, const char *key)
{
    pmi1_request(socket_of(board), "unpublish_result", "cmd=unpublish_name service=%s\n", key);
}

struct hydra_board hydra_board_of(struct job_client *client)
{
    return (struct hydra_board){{hydra_post, hydra_read, hydra_withdraw}, client};
}

/* The id goes into the new job's store, since other users can read a command line. */
static enum tern_status hydra_start_relays(struct job_client *client, const char *id,
                                           uint32_t count, char *hosts)
{
    if (hosts && strlen(hosts) > HOSTS_MAX)
        return status_fail(TERN_OVERFLOW, "Hydra cannot spawn on so many hosts at once");
    struct pmi1_socket *socket = client->protocol->idle_socket(client);
    enum tern_status status = pmi1_request(
        socket, "spawn_result",
        "mcmd=spawn\nnprocs=%" PRIu32 "\nexecname=%s\ntotspawns=1\nspawnssofar=1\n"
        "argcnt=1\narg1=" WIRE_RELAY_OPTION "\n"
        "preput_num=1\npreput_key_0=" WIRE_SPAWN_KEY "\npreput_val_0=%s\n"
        "info_num=%d\ninfo_key_0=wdir\ninfo_val_0=/\n%s%s%sendcmd\n",
        count, own_mpirun_path, id, hosts ? 2 : 1, hosts ? "info_key_1=host\ninfo_val_1=" : "",
        hosts ? hosts : "", hosts ? "\n" : "");
    return status == TERN_NOT_FOUND ? TERN_FAILED : status;
}

static bool hydra_read_id(struct job_client *client, char id[JOB_SPAWN_ID_MAX])
{
    struct pmi1_socket *socket = client->protocol->idle_socket(client);
    char store[WIRE_NAME_MAX];
    return pmi1_request(socket, "my_kvsname", "cmd=get_my_kvsname\n") == TERN_OK &&
           wire_field(socket->reply, "kvsname", store, sizeof store) &&
           pmi1_request(socket, "get_result", "cmd=get kvsname=%s key=" WIRE_SPAWN_KEY "\n",
                        store) == TERN_OK &&
           wire_field(socket->reply, "value", id, JOB_SPAWN_ID_MAX);
}

const struct job_spawner hydra_spawner = {hydra_start_relays, hydra_read_id};
