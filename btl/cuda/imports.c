/* Other processes' device memory, mapped into this one.
 *
 * Mapping is slow, so an allocation stays mapped from its first use until its owner withdraws it.
 * A pool's allocation is the exception: it must be closed before its owner frees it, and so lasts
 * only as long as its copies. The pool itself stays until it has been idle for a while, as its
 * owner cannot tell when the program destroys it. */
#include "btl/cuda/state.h"

#include <search.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum { IDLE_TICKS = 8 };

struct import_name {
    uint32_t process;
    uint64_t id;
    const struct accelerator_context *context; /* in a search, null stands for any */
};

enum question_state { QUESTION_NONE, QUESTION_ASKED, QUESTION_ANSWERED };

/* Each has its own socket, so that closing it also closes a descriptor that is on its way. */
struct question {
    struct link link; /* in `asking` while there is a socket */
    int socket;       /* or -1 */
    struct local_socket_name name;
    uint64_t secret;
    enum question_state state;
    struct cuda_notice answer;
};

struct import {
    struct import_name name;
    struct link link;
    struct btl_segment range; /* in its owner */
    struct accelerator_import mapping;
    struct import *pool; /* which a pool's allocation is a user of */
    struct question question;
    size_t users;
    unsigned idle_ticks;
    bool is_listed; /* in the tree; if not, it goes with its last user */
    bool is_kept;   /* if not, its entry only records that it has been used */
};

static int order(uint64_t one, uint64_t other)
{
    return (one > other) - (one < other);
}

static int compare_names(const void *first, const void *second)
{
    const struct import_name *one = first, *other = second;
    if (one->process != other->process)
        return order(one->process, other->process);
    if (one->id != other->id || !one->context || !other->context)
        return order(one->id, other->id);
    return order((uintptr_t)one->context, (uintptr_t)other->context);
}

static struct import *find(const struct cuda *cuda, struct import_name name)
{
    struct import *const *found =
        (struct import *const *)tfind(&name, &cuda->import_tree, compare_names);
    return found ? *found : NULL;
}

/* ---- Dropping ---- */

static void end_question(struct question *question)
{
    if (question->socket >= 0) {
        close(question->socket);
        list_remove(&question->link);
    }
    *question = (struct question){.socket = -1};
}

static void unlist(struct cuda *cuda, struct import *import)
{
    if (import->is_listed)
        tdelete(&import->name, &cuda->import_tree, compare_names);
    import->is_listed = false;
}

static void destroy(struct cuda *cuda, struct import *import)
{
    end_question(&import->question);
    accelerator_close_import(&import->mapping);
    if (import->pool)
        import->pool->users--;
    unlist(cuda, import);
    list_remove(&import->link);
    cuda->import_count--;
    free(import);
}

static bool is_idle(const struct import *import)
{
    return !import->users && import->question.socket < 0;
}

static void trim(struct cuda *cuda, size_t most)
{
    LIST_EACH (struct import, import, &cuda->imports, link) {
        if (cuda->import_count <= most)
            return;
        if (is_idle(import))
            destroy(cuda, import);
    }
}

void imports_drop(struct cuda *cuda, const struct cuda_peer *peer)
{
    LIST_EACH (struct import, import, &cuda->imports, link) {
        if (peer && import->name.process != peer->process)
            continue;
        unlist(cuda, import);
        if (!import->users)
            destroy(cuda, import);
    }
}

/* A question is left behind when its message has gone another way. */
void imports_expire(struct cuda *cuda)
{
    LIST_EACH (struct import, import, &cuda->imports, link)
        if (!import->users && (import->mapping.pool || import->question.socket >= 0) &&
            ++import->idle_ticks > IDLE_TICKS)
            destroy(cuda, import);
}

void imports_on_withdrawal(struct cuda_peer *peer, uint64_t id)
{
    struct cuda *cuda = cuda_of(peer);
    for (struct import *import; (import = find(cuda, (struct import_name){peer->process, id, 0}));)
        if (import->users)
            unlist(cuda, import);
        else
            destroy(cuda, import);
}

void imports_release(struct cuda *cuda, struct import *import)
{
    if (--import->users == 0 && (!import->is_listed || import->mapping.origin == ORIGIN_POOL))
        destroy(cuda, import);
    else if (!import->users && !import->is_kept)
        accelerator_close_import(&import->mapping);
    trim(cuda, cuda->most_imports);
}

/* ---- Shares ---- */

static enum tern_status ask(struct cuda_peer *peer, struct import *import, uint64_t id)
{
    struct question *question = &import->question;
    if (question->socket < 0) {
        bool opened = local_socket_open(&question->socket, &question->name) == TERN_OK;
        if (question->socket >= 0)
            list_append(&cuda_of(peer)->asking, &question->link);
        if (!opened || getrandom(&question->secret, sizeof question->secret, 0) < 0)
            return status_fail(TERN_NO_MEMORY, "no socket can be opened; raise `ulimit -n`");
    }
    question->state = QUESTION_ASKED;
    cuda_tell(peer,
              (struct cuda_notice){NOTICE_ASKS, TERN_OK, id, question->secret,
                                   .question = {import->mapping.mapped_bytes, question->name}});
    return TERN_RETRY;
}

void imports_on_answer(const struct cuda_peer *peer, const struct cuda_notice *answer)
{
    LIST_EACH (struct import, import, &cuda_of(peer)->asking, question.link)
        if (import->name.process == peer->process && import->question.secret == answer->secret) {
            import->question.answer = *answer;
            import->question.state = QUESTION_ANSWERED;
        }
}

static enum tern_status take_answer(struct import *import)
{
    const struct question *question = &import->question;
    const struct cuda_notice *answer = &question->answer;
    struct accelerator_share share = {-1, answer->answer.fabric, answer->answer.bytes};
    if (answer->status != TERN_OK)
        return status_fail(answer->status == TERN_UNAVAILABLE ? TERN_UNAVAILABLE : TERN_DEVICE,
                           "it cannot export it; btl_base_verbose=1 shows why");
    if (answer->answer.has_descriptor &&
        (!sm_socket_receive(question->socket, question->secret, &(struct sm_grant){0},
                            &share.descriptor) ||
         share.descriptor < 0))
        return status_fail(TERN_NO_MEMORY, "no file descriptor is left; raise `ulimit -n`");
    enum tern_status status = accelerator_import_share(&import->mapping, &share);
    if (share.descriptor >= 0)
        close(share.descriptor);
    return status;
}

/* Takes one step. `id` is that of an allocation which the owner has on offer. */
static enum tern_status import_shares(struct cuda_peer *peer, struct import *import, uint64_t id)
{
    if (import->question.state == QUESTION_ASKED) {
        cuda_of(peer)->device.hurry_notices(peer->endpoint.btl->host, peer->process);
        return TERN_RETRY;
    }
    enum tern_status status =
        import->question.state == QUESTION_ANSWERED ? take_answer(import) : TERN_OK;
    if (status == TERN_OK && !import->mapping.is_complete)
        return ask(peer, import, id);
    end_question(&import->question);
    return status;
}

/* ---- Acquiring ---- */

/* Plain memory whose range has been allocated again was freed, though its withdrawal has not come
 * yet. The driver would refuse to map its successor beside it. */
static void drop_overlapping(struct cuda *cuda, const struct import *fresh)
{
    LIST_EACH (struct import, import, &cuda->imports, link)
        if (!import->users && import->name.process == fresh->name.process &&
            import->name.id != fresh->name.id && import->mapping.origin == ORIGIN_PLAIN &&
            import->range.address < fresh->range.address + fresh->range.bytes &&
            fresh->range.address < import->range.address + import->range.bytes)
            destroy(cuda, import);
}

static enum tern_status import_handle(struct cuda *cuda, struct import *import,
                                      const struct cuda_key *key)
{
    const struct accelerator_import *pool = import->pool ? &import->pool->mapping : NULL;
    if (!pool)
        drop_overlapping(cuda, import);
    enum tern_status status = accelerator_import(&import->mapping, &key->handle, pool);
    if (status == TERN_OK || status == TERN_UNAVAILABLE)
        return status;
    /* Idle mappings may use up memory, or be held by another context of this device. */
    trim(cuda, 0);
    return accelerator_import(&import->mapping, &key->handle, pool);
}

/* Returns the entry with one more user; null without memory. */
static struct import *hold(struct cuda_peer *peer, struct accelerator_context *context,
                           const struct cuda_key *key, uint64_t id)
{
    struct cuda *cuda = cuda_of(peer);
    const struct import_name name = {peer->process, id, context};
    struct import *import = find(cuda, name);
    if (import) {
        list_remove(&import->link);
        import->is_kept |= import->question.socket < 0;
    } else if ((import = malloc(sizeof *import))) {
        *import = (struct import){
            .name = name,
            .range = key->range,
            .mapping = {.context = context, .origin = key->origin, .bytes = key->range.bytes},
            .question.socket = -1,
            .is_listed = true,
            .is_kept = !key->is_scarce};
        if (!tsearch(&import->name, &cuda->import_tree, compare_names)) {
            free(import);
            return NULL;
        }
        cuda->import_count++;
        if (key->origin != ORIGIN_POOL && cuda->most_imports)
            cuda_tell(peer, (struct cuda_notice){.kind = NOTICE_KEEPS, .id = id});
    } else {
        return NULL;
    }
    list_append(&cuda->imports, &import->link);
    import->users++;
    import->idle_ticks = 0;
    trim(cuda, cuda->most_imports);
    return import;
}

/* Ends the use of an entry that is not complete. */
static enum tern_status let_go(struct cuda *cuda, struct import *import, enum tern_status status)
{
    if (--import->users == 0 && status != TERN_RETRY)
        destroy(cuda, import);
    return status;
}

static enum tern_status hold_pool(struct cuda_peer *peer, struct accelerator_context *context,
                                  const struct cuda_key *key, struct import **pool)
{
    if (!(*pool = hold(peer, context, key, key->pool_id)))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    enum tern_status status =
        (*pool)->mapping.is_complete ? TERN_OK : import_shares(peer, *pool, key->id);
    return status == TERN_OK ? status : let_go(cuda_of(peer), *pool, status);
}

enum tern_status imports_acquire(struct cuda_peer *peer, struct accelerator_context *context,
                                 const struct cuda_key *key, struct import **acquired, char **base)
{
    struct cuda *cuda = cuda_of(peer);
    struct import *pool = NULL;
    enum tern_status status =
        key->origin == ORIGIN_POOL ? hold_pool(peer, context, key, &pool) : TERN_OK;
    if (status != TERN_OK)
        return status;
    struct import *import = hold(peer, context, key, key->id);
    if (import && !import->pool)
        import->pool = pool;
    else if (pool)
        pool->users--;
    if (!import)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    if (!import->mapping.is_complete)
        status = key->origin == ORIGIN_MAPPED ? import_shares(peer, import, key->id)
                                              : import_handle(cuda, import, key);
    if (status != TERN_OK)
        return let_go(cuda, import, status);
    *acquired = import;
    *base = import->mapping.base;
    return TERN_OK;
}
