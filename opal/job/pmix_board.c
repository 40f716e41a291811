/* A daemon of PRRTE 3.0 sometimes drops the reply to one of these calls, while it serves other
 * processes on its host. So each call has a time limit, which doubles when it is made again. */
#include "opal/job/pmix_client.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum call_kind { PUBLISH, LOOK_UP, UNPUBLISH };

/* PMIx's thread writes `result` and `found`, and then posts `answered`. */
struct call {
    atomic_int holders; /* the caller, and the library until it answers */
    sem_t answered;
    pmix_status_t result;
    struct chunk found;
    /* The library may read these until it answers. */
    pmix_info_t entry;
    struct chunk text;
    char *keys[2];
};

static void let_go(struct call *call)
{
    if (atomic_fetch_sub(&call->holders, 1) == 1)
        free(call);
}

static void complete(pmix_status_t result, void *argument)
{
    struct call *call = argument;
    call->result = result;
    sem_post(&call->answered);
    let_go(call);
}

static void complete_look_up(pmix_status_t result, pmix_pdata_t entries[], size_t count,
                             void *argument)
{
    struct call *call = argument;
    if (result == PMIX_SUCCESS && count && entries[0].value.type == PMIX_STRING)
        snprintf(call->found.text, sizeof call->found.text, "%s", entries[0].value.data.string);
    else if (result == PMIX_SUCCESS)
        result = PMIX_ERR_NOT_FOUND;
    complete(result, call);
}

static void begin(const struct pmix *self, enum call_kind kind, struct call *call)
{
    pmix_status_t result = kind == PUBLISH ? self->publish_nb(&call->entry, 1, complete, call)
                           : kind == LOOK_UP
                               ? self->lookup_nb(call->keys, NULL, 0, complete_look_up, call)
                               : self->unpublish_nb(call->keys, NULL, 0, complete, call);
    if (result == PMIX_SUCCESS)
        return;
    call->holders = 1;
    call->result = result;
    sem_post(&call->answered);
}

/* `chunk` is the text to publish, or gets the one that is found. */
static pmix_status_t call_once(const struct pmix *self, enum call_kind kind, const char *key,
                               struct chunk *chunk, time_t seconds)
{
    struct call *call = malloc(sizeof *call);
    if (!call)
        return PMIX_ERR_NOMEM;
    *call = (struct call){.holders = 2,
                          .entry = pmix_text_directive(key, call->text.text),
                          .text = *chunk,
                          .keys = {call->entry.key}};
    sem_init(&call->answered, 0, 0);
    begin(self, kind, call);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    int failed;
    while ((failed = sem_timedwait(&call->answered, &deadline)) && errno == EINTR)
        continue;
    pmix_status_t result = failed ? PMIX_ERR_TIMEOUT : call->result;
    if (result == PMIX_SUCCESS && kind == LOOK_UP)
        *chunk = call->found;
    let_go(call);
    return result;
}

static pmix_status_t call_until_answered(const struct pmix *self, enum call_kind kind,
                                         const char *key, struct chunk *chunk)
{
    enum { MOST_SECONDS = 512 };
    pmix_status_t result = PMIX_ERR_TIMEOUT;
    for (time_t seconds = 1; result == PMIX_ERR_TIMEOUT && seconds <= MOST_SECONDS; seconds *= 2)
        result = call_once(self, kind, key, chunk, seconds);
    return result;
}

static enum tern_status pmix_read(struct board *board, const char *key, struct chunk *chunk)
{
    const struct pmix *self = CONTAINER_OF(board, struct pmix, board);
    *chunk = (struct chunk){0};
    pmix_status_t result = call_until_answered(self, LOOK_UP, key, chunk);
    return result == PMIX_ERR_NOT_FOUND ? TERN_NOT_FOUND
                                        : pmix_if_supported(self, "PMIx_Lookup", result);
}

static enum tern_status pmix_post(struct board *board, const char *key, const char *text)
{
    const struct pmix *self = CONTAINER_OF(board, struct pmix, board);
    struct chunk chunk = {0};
    snprintf(chunk.text, sizeof chunk.text, "%s", text);
    pmix_status_t result = call_once(self, PUBLISH, key, &chunk, 1);
    /* Not to be done twice. The server takes calls in order, so a look-up tells how it went. */
    if (result == PMIX_ERR_TIMEOUT && pmix_read(board, key, &chunk) == TERN_OK)
        result = strcmp(chunk.text, text) == 0 ? PMIX_SUCCESS : PMIX_EXISTS;
    return result == PMIX_EXISTS ? TERN_BAD_VALUE : pmix_if_supported(self, "PMIx_Publish", result);
}

static void pmix_withdraw(struct board *board, const char *key)
{
    call_until_answered(CONTAINER_OF(board, struct pmix, board), UNPUBLISH, key,
                        &(struct chunk){0});
}

const struct board pmix_board = {pmix_post, pmix_read, pmix_withdraw};
