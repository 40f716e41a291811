/* A published name is kept twice: on this host, for jobs that were started apart, and on the
 * launcher's board if it has one, for its jobs on other hosts. Both know it by a hash, so a service
 * may have any text as its name. */
#include "opal/job/client.h"
#include "opal/job/host_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct own_name {
    struct link link;
    struct board_key key;
    int file;
    bool is_on_board;
    char port[];
};

/* FNV-1a of 128 bits, whose prime is 2^88 + 0x13b. */
static struct board_key key_of(const char *service)
{
    __extension__ unsigned __int128 hash = 0x6c62272e07bb0142;
    for (hash = hash << 64 | 0x62b821756295c58d; *service; service++) {
        hash ^= (unsigned char)*service;
        hash = (hash << 88) + hash * 0x13b;
    }
    return board_key("tern.name.%016" PRIx64 "%016" PRIx64, (uint64_t)(hash >> 64), (uint64_t)hash);
}

static struct own_name *find_own(struct job_client *client, struct board_key key)
{
    LIST_EACH (struct own_name, name, &client->names, link)
        if (strcmp(name->key.text, key.text) == 0)
            return name;
    return NULL;
}

static enum tern_status find_on_board(struct board *board, struct board_key key,
                                      char port[JOB_PORT_MAX])
{
    struct modex_blob value = {0};
    enum tern_status status = board ? board_read(board, key, &value) : TERN_NOT_FOUND;
    if (status == TERN_OK) {
        size_t length = size_min(value.bytes, JOB_PORT_MAX - 1);
        memcpy(port, value.data, length);
        port[length] = '\0';
    }
    free(value.data);
    return status == TERN_UNAVAILABLE ? TERN_NOT_FOUND : status;
}

static enum tern_status add_to_board(struct board *board, struct own_name *name)
{
    enum tern_status status = board ? board_find(board, name->key) : TERN_UNAVAILABLE;
    if (status == TERN_OK)
        return TERN_BAD_VALUE;
    if (status == TERN_NOT_FOUND)
        status = board_post(board, name->key, name->port, strlen(name->port));
    name->is_on_board = status == TERN_OK;
    return status == TERN_UNAVAILABLE ? TERN_OK : status;
}

enum tern_status job_publish_name(struct job *job, const char *service, const char *port)
{
    struct job_client *client = job_client_of(job);
    size_t bytes = strlen(port) + 1;
    if (bytes > JOB_PORT_MAX)
        return status_fail(TERN_OVERFLOW, "a port's name has fewer than %d characters",
                           JOB_PORT_MAX);
    struct own_name *name = calloc(1, sizeof *name + bytes);
    if (!name)
        return status_fail(TERN_NO_MEMORY, "no memory to publish a name");
    name->key = key_of(service);
    memcpy(name->port, port, bytes);
    if (list_is_empty(&client->names))
        host_names_sweep();
    enum tern_status status = find_own(client, name->key)
                                  ? TERN_BAD_VALUE
                                  : host_names_add(name->key.text, port, &name->file);
    if (status == TERN_OK && (status = add_to_board(client->board, name)) != TERN_OK)
        host_names_remove(name->key.text, name->file);
    if (status == TERN_OK) {
        list_append(&client->names, &name->link);
        return TERN_OK;
    }
    free(name);
    return status == TERN_BAD_VALUE
               ? status_fail(status, "the name '%.200s' is published already", service)
               : status;
}

enum tern_status job_look_up_name(struct job *job, const char *service, char *port, size_t room)
{
    struct job_client *client = job_client_of(job);
    struct board_key key = key_of(service);
    const struct own_name *own = find_own(client, key);
    char others[JOB_PORT_MAX];
    enum tern_status status = own ? TERN_OK : find_on_board(client->board, key, others);
    if (status == TERN_NOT_FOUND)
        status = host_names_find(key.text, others);
    if (status == TERN_NOT_FOUND)
        return status_fail(status, "the name '%.200s' is not published", service);
    if (status != TERN_OK)
        return status;
    const char *found = own ? own->port : others;
    return modex_copy_value((struct modex_item){service, found, strlen(found) + 1}, port, &room);
}

static void withdraw(struct job_client *client, struct own_name *name)
{
    bool is_owner = client->owner == getpid();
    if (is_owner && name->is_on_board)
        board_withdraw(client->board, name->key, strlen(name->port));
    if (is_owner)
        host_names_remove(name->key.text, name->file);
    else
        close(name->file);
    list_remove(&name->link);
    free(name);
}

enum tern_status job_unpublish_name(struct job *job, const char *service, const char *port)
{
    struct job_client *client = job_client_of(job);
    struct own_name *name = find_own(client, key_of(service));
    if (!name || strcmp(name->port, port) != 0)
        return status_fail(TERN_NOT_FOUND, "this process has not published the name '%.200s'%s",
                           service, name ? " with that port" : "");
    withdraw(client, name);
    return TERN_OK;
}

void job_unpublish_all(struct job_client *client)
{
    LIST_EACH (struct own_name, name, &client->names, link)
        withdraw(client, name);
}
