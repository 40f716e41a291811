/* A target registers its part for each origin and direction when that origin first asks, so a
 * window that only short operations reach pins nothing.
 *
 * If a get or put fails, as when a rail is lost, the origin uses that target's keys no more. Once
 * all its transfers to the target have stopped, it has the keys ended, so that no put can land
 * late. Then it repeats the failed ones as active messages. */
#include "ompi/osc/rdma.h"

#include "bml/failure.h"
#include "bml/memory.h"
#include "ompi/osc/message.h"
#include "ompi/osc/single_copy.h"
#include "ompi/osc/wait.h"

#include <stdlib.h>

enum { DIRECTIONS = 2, PIECES = 8 };
enum key_state { KEY_UNASKED, KEY_ASKED, KEY_KNOWN, KEY_NONE };

/* Each array is by enum bml_direction. */
struct osc_keys {
    struct {
        enum key_state state;
        uint64_t base;
        size_t bytes;
        unsigned char key[BTL_KEY_MAX];
    } theirs[DIRECTIONS];
    size_t running; /* transfers that have not stopped */
    bool has_failed;

    struct btl_region *lent[DIRECTIONS];
    struct link in_lenders;
    struct osc_target *target;
};

struct transfer {
    struct bml_work work;
    struct link link;
    uint64_t number;
    struct osc_target *target;
    enum bml_direction direction;
    struct osc_held here, there; /* the second as in struct osc_access */
    struct btl_region *region;
    struct request *request;
    struct btl_endpoint *rail; /* that of the last piece */
    size_t started, in_flight;
    bool is_queued, has_failed;
    struct piece {
        struct bml_rdma rdma;
        struct transfer *transfer; /* null while it is free */
    } pieces[PIECES];
};

/* ---- Keys ---- */

static struct osc_keys *keys_of(struct osc_target *target)
{
    if (!target->keys && (target->keys = calloc(1, sizeof *target->keys))) {
        target->keys->target = target;
        list_append(&target->channel->keys, &target->keys->in_lenders);
    }
    return target->keys;
}

static void end_lent_keys(struct osc_keys *keys)
{
    for (size_t direction = 0; direction < DIRECTIONS; direction++) {
        bml_deregister(keys->target->channel->peer, keys->lent[direction]);
        keys->lent[direction] = NULL;
    }
}

void osc_forget_keys(struct osc_target *target)
{
    if (!target->keys)
        return;
    end_lent_keys(target->keys);
    list_remove(&target->keys->in_lenders);
    free(target->keys);
}

void osc_revoke_keys(struct osc_channel *channel)
{
    LIST_EACH (struct osc_keys, keys, &channel->keys, in_lenders)
        end_lent_keys(keys);
}

static void lend_key(struct osc_target *origin, enum bml_direction direction)
{
    const struct osc_window *window = origin->window;
    const struct bml_peer *peer = origin->channel->peer;
    struct osc_keys *keys = keys_of(origin);
    struct dt_buffer memory = dt_contiguous(window->base, window->shape.size);
    if (keys && !keys->lent[direction] && memory.bytes && !window->control->is_on_device &&
        peer->endpoint->btl->ops->register_memory)
        keys->lent[direction] = bml_register(peer, &memory, dt_hull(&memory),
                                             direction == BML_GET ? BTL_SOURCE : BTL_TARGET);
    const struct btl_region *region = keys ? keys->lent[direction] : NULL;
    struct osc_record record = {OSC_KEY,
                                region ? 0 : OSC_VOID,
                                (uint8_t)direction,
                                .context = origin->context,
                                .offset = (uintptr_t)window->base,
                                .payload = region ? (uint32_t)region->key_bytes : 0};
    const struct osc_record *copy = osc_add_reply(origin->channel, &record);
    if (copy && region)
        memcpy(osc_payload_of(copy), region->key, region->key_bytes);
}

static bool take_key(struct osc_keys *keys, const struct osc_record *record)
{
    if (!keys || keys->theirs[record->op].state != KEY_ASKED || record->payload > BTL_KEY_MAX)
        return false;
    keys->theirs[record->op].state = record->flags & OSC_VOID ? KEY_NONE : KEY_KNOWN;
    keys->theirs[record->op].base = record->offset;
    keys->theirs[record->op].bytes = record->payload;
    memcpy(keys->theirs[record->op].key, osc_payload_of(record), record->payload);
    return true;
}

bool osc_on_key_record(struct osc_target *sender, const struct osc_record *record)
{
    if (record->op >= DIRECTIONS)
        return false;
    if (record->kind == OSC_KEY)
        return take_key(sender->keys, record);
    if (record->kind == OSC_KEY_WANTED)
        lend_key(sender, record->op);
    else if (sender->keys)
        end_lent_keys(sender->keys);
    return true;
}

static bool has_answer(const struct osc_wait *wait)
{
    return wait->target->keys->theirs[wait->goal].state != KEY_ASKED ||
           wait->target->channel->has_failed;
}

static bool obtain_key(struct osc_target *target, enum bml_direction direction)
{
    static const struct osc_condition answer = {has_answer, OSC_AWAITS_ENGINE, "a remote key from"};
    struct osc_keys *keys = keys_of(target);
    if (!keys || keys->has_failed)
        return false;
    if (keys->theirs[direction].state == KEY_UNASKED &&
        !osc_send_request(target, (struct osc_record){OSC_KEY_WANTED, .op = (uint8_t)direction}))
        keys->theirs[direction].state = KEY_ASKED;
    osc_wait(&answer, target, direction);
    return keys->theirs[direction].state == KEY_KNOWN && !keys->has_failed &&
           bml_is_connected(target->channel->peer);
}

/* ---- The end of a transfer ---- */

static void free_transfer(struct transfer *transfer)
{
    list_remove(&transfer->link);
    transfer->target->channel->transfer_count--;
    osc_let_go(&transfer->here);
    osc_let_go(&transfer->there);
    free(transfer);
}

static void repeat_as_messages(struct transfer *transfer, int error)
{
    struct osc_target *target = transfer->target;
    bool is_get = transfer->direction == BML_GET;
    struct osc_access access = {.kind = is_get ? OSC_GET : OSC_PUT,
                                .target = target,
                                .there = transfer->there.buffer,
                                .request = transfer->request};
    *(is_get ? &access.result : &access.origin) = transfer->here.buffer;
    if (error || (error = osc_send_access(&access)))
        osc_note_fault(target->window, error);
    osc_finish_request(access.request, error);
    free_transfer(transfer);
}

static COLD void recover(struct osc_target *target)
{
    int error = bml_is_connected(target->channel->peer)
                    ? osc_send_request(target, (struct osc_record){.kind = OSC_KEYS_ENDED})
                    : osc_report_loss(target->process);
    LIST_EACH (struct transfer, transfer, &target->channel->transfers, link)
        if (transfer->target == target)
            repeat_as_messages(transfer, error);
}

/* For a transfer that has nothing in flight, and will start no more. */
static void stop(struct transfer *transfer)
{
    struct osc_target *target = transfer->target;
    bml_deregister(target->channel->peer, transfer->region);
    transfer->region = NULL;
    target->keys->has_failed |= transfer->has_failed;
    if (!transfer->has_failed) {
        osc_finish_request(transfer->request, MPI_SUCCESS);
        free_transfer(transfer);
    }
    if (--target->keys->running == 0 && target->keys->has_failed)
        recover(target);
}

bool osc_transfers_have_ended(const struct osc_channel *channel, uint64_t number)
{
    return list_is_empty(&channel->transfers) ||
           CONTAINER_OF(channel->transfers.next, struct transfer, link)->number > number;
}

/* ---- Moving ---- */

static bool has_more(const struct transfer *transfer)
{
    return !transfer->has_failed && transfer->started < transfer->here.buffer.bytes;
}

static void enqueue(struct transfer *transfer)
{
    transfer->is_queued = true;
    bml_enqueue(transfer->target->channel->peer, &transfer->work);
}

static void on_piece_done(struct bml_rdma *rdma, enum tern_status status)
{
    struct piece *piece = (struct piece *)rdma;
    struct transfer *transfer = piece->transfer;
    piece->transfer = NULL;
    transfer->in_flight--;
    transfer->has_failed |= status != TERN_OK;
    if (transfer->is_queued)
        return;
    if (has_more(transfer))
        enqueue(transfer);
    else if (!transfer->in_flight)
        stop(transfer);
}

/* Pieces take the rails in turn. */
static enum tern_status start_piece(struct transfer *transfer, struct piece *piece)
{
    struct bml_peer *peer = transfer->target->channel->peer;
    const struct osc_keys *keys = transfer->target->keys;
    if (!bml_is_connected(peer) || keys->has_failed)
        return TERN_UNREACHABLE;
    struct dt_buffer there = transfer->there.buffer;
    there.base = address_add(there.base, (ptrdiff_t)keys->theirs[transfer->direction].base);
    size_t end = size_min(there.bytes, transfer->started + osc.engine->settings.rdma_chunk);
    struct bml_access access;
    osc_plan_access(&access, peer, &transfer->here.buffer, &there,
                    (struct span){transfer->started, end});
    access.btl.key = keys->theirs[transfer->direction].key;
    access.btl.key_bytes = keys->theirs[transfer->direction].bytes;
    transfer->rail =
        transfer->rail && transfer->rail->next_rail ? transfer->rail->next_rail : peer->endpoint;
    piece->rdma =
        (struct bml_rdma){.peer = peer, .direction = transfer->direction, .done = on_piece_done};
    enum tern_status status =
        bml_start_rdma(&piece->rdma, transfer->rail, &access, transfer->region);
    if (status == TERN_PENDING) {
        piece->transfer = transfer;
        transfer->in_flight++;
    }
    if (status == TERN_PENDING || status == TERN_OK)
        transfer->started += access.local.bytes;
    return status;
}

static enum bml_outcome run_transfer(struct bml_work *work)
{
    struct transfer *transfer = CONTAINER_OF(work, struct transfer, work);
    for (size_t i = 0; i < PIECES && has_more(transfer); i++) {
        enum tern_status status = transfer->pieces[i].transfer
                                      ? TERN_PENDING
                                      : start_piece(transfer, &transfer->pieces[i]);
        if (status == TERN_RETRY)
            return BML_DEFERRED;
        transfer->has_failed = status != TERN_OK && status != TERN_PENDING;
    }
    if (has_more(transfer) && !transfer->in_flight)
        return BML_YIELDED;
    transfer->is_queued = false;
    if (!transfer->in_flight)
        stop(transfer);
    return BML_FINISHED;
}

/* ---- Starting ---- */

static bool suits_rdma(const struct osc_access *access, const struct dt_buffer *here)
{
    const struct pml_settings *settings = &osc.engine->settings;
    const struct osc_target *target = access->target;
    const struct btl_endpoint *endpoint = target->channel->peer->endpoint;
    bool is_forced = settings->protocol == PML_GET || settings->protocol == PML_PUT;
    if (target->channel->has_single_copy || access->kind == OSC_UPDATE ||
        !(is_forced ||
          (settings->protocol == PML_AUTO && here->bytes > endpoint->btl->eager_limit)))
        return false;
    size_t least_block = size_min(settings->rdma_min_block, here->bytes);
    return target->window->flavor != MPI_WIN_FLAVOR_DYNAMIC &&
           (access->kind == OSC_GET ? endpoint->can_get : endpoint->can_put) &&
           dt_mean_block(here) >= least_block && dt_mean_block(&access->there) >= least_block;
}

bool osc_try_rdma(struct osc_access *access)
{
    enum bml_direction direction = access->kind == OSC_GET ? BML_GET : BML_PUT;
    const struct dt_buffer *here = direction == BML_GET ? &access->result : &access->origin;
    struct osc_target *target = access->target;
    struct osc_channel *channel = target->channel;
    if (!suits_rdma(access, here) || !obtain_key(target, direction))
        return false;
    struct btl_region *region = bml_register(channel->peer, here, dt_hull(here),
                                             direction == BML_GET ? BTL_TARGET : BTL_SOURCE);
    struct transfer *transfer = region ? malloc(sizeof *transfer) : NULL;
    if (!transfer) {
        bml_deregister(channel->peer, region);
        return false;
    }
    *transfer = (struct transfer){.work.run = run_transfer,
                                  .number = ++channel->last_transfer,
                                  .target = target,
                                  .direction = direction,
                                  .region = region,
                                  .request = access->request,
                                  .is_queued = true};
    access->request = NULL;
    osc_hold(&transfer->here, here);
    osc_hold(&transfer->there, &access->there);
    list_append(&channel->transfers, &transfer->link);
    channel->transfer_count++;
    target->keys->running++;
    bml_submit(channel->peer, &transfer->work);
    bml_leave_work(&osc.engine->bml, false);
    return true;
}
