#include "ompi/osc/keys.h"

#include "bml/devices.h"
#include "bml/failure.h"
#include "btl/base/segment.h"
#include "datatype/device.h"
#include "ompi/osc/regions.h"
#include "ompi/osc/wait.h"
#include "opal/accelerator/accelerator.h"

#include <stdlib.h>

/* A use is a combination of these. It travels as a record's `op`. */
enum { USE_PUTS = 1, USE_DEVICE = 2, USES = 4 };
enum key_state { KEY_UNASKED, KEY_ASKED, KEY_KNOWN, KEY_NONE };

/* Each array is by use. */
struct osc_keys {
    enum key_state states[USES];
    struct osc_key theirs[USES];
    size_t users[USES];
    bool is_awaited[USES];
    bool has_failed;

    struct btl_region *lent[USES];
    struct link in_channel;
    const struct bml_peer *peer;
};

static struct osc_keys *keys_of(struct osc_target *target)
{
    if (!target->keys && (target->keys = calloc(1, sizeof *target->keys))) {
        target->keys->peer = target->channel->peer;
        list_append(&target->channel->keys, &target->keys->in_channel);
    }
    return target->keys;
}

/* ---- The target ---- */

static void end_lent_key(struct osc_keys *keys, size_t use)
{
    bml_deregister(keys->peer, keys->lent[use]);
    keys->lent[use] = NULL;
}

static void end_lent_keys(struct osc_keys *keys)
{
    for (size_t use = 0; use < USES; use++)
        end_lent_key(keys, use);
}

void osc_forget_keys(struct osc_target *target)
{
    if (!target->keys)
        return;
    end_lent_keys(target->keys);
    list_remove(&target->keys->in_channel);
    free(target->keys);
    target->keys = NULL;
}

void osc_revoke_keys(struct osc_channel *channel)
{
    LIST_EACH (struct osc_keys, keys, &channel->keys, in_channel)
        end_lent_keys(keys);
}

/* A peer's get or put cannot wait for the program's GPU work, as `accelerator_synchronize` asks. */
static struct btl_region *register_range(struct bml_peer *peer, unsigned use, struct iovec range)
{
    struct dt_buffer memory = use & USE_DEVICE ? dt_device_contiguous(range.iov_base, range.iov_len)
                                               : dt_contiguous(range.iov_base, range.iov_len);
    bool can_register = use & USE_DEVICE
                            ? !accelerator_settings.synchronizes && bml_device_endpoint(peer) &&
                                  dt_device_prepare(&(struct dt_device){0}, &memory) == TERN_OK
                            : peer->endpoint->btl->ops->register_memory != NULL;
    return can_register
               ? bml_register(peer, &memory, range, use & USE_PUTS ? BTL_TARGET : BTL_SOURCE)
               : NULL;
}

/* The key reaches the whole region, unless it will soon end and no cache would keep it. */
static void lend_key(struct osc_target *origin, struct osc_keys *keys, unsigned use,
                     struct btl_segment wanted)
{
    const struct osc_window *window = origin->window;
    struct bml_peer *peer = origin->channel->peer;
    struct osc_region region;
    if (keys && osc_find_own_region(window, wanted, &region) &&
        region.is_on_device == !!(use & USE_DEVICE)) {
        if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC ||
            peer->endpoint->btl->pinning != BTL_PINS_EACH_TIME)
            wanted = (struct btl_segment){region.base, region.bytes};
        keys->lent[use] = register_range(
            peer, use,
            (struct iovec){address_add(window->base, (ptrdiff_t)wanted.address), wanted.bytes});
    }
    const struct btl_region *lent = keys ? keys->lent[use] : NULL;
    struct osc_record record = {OSC_KEY,
                                lent ? 0 : OSC_VOID,
                                (uint8_t)use,
                                .context = origin->context,
                                .offset = (uintptr_t)window->base,
                                .payload =
                                    (uint32_t)(sizeof wanted + (lent ? lent->key_bytes : 0))};
    const struct osc_record *copy = osc_add_reply(origin->channel, &record);
    char *key = copy ? mempcpy(osc_payload_of(copy), &wanted, sizeof wanted) : NULL;
    if (key && lent)
        memcpy(key, lent->key, lent->key_bytes);
}

/* ---- Records ---- */

static bool take_key(struct osc_keys *keys, const struct osc_record *record,
                     struct btl_segment range)
{
    size_t bytes = record->payload - sizeof range;
    if (!keys || keys->states[record->op] != KEY_ASKED || bytes > BTL_KEY_MAX)
        return false;
    struct osc_key *key = &keys->theirs[record->op];
    keys->states[record->op] = record->flags & OSC_VOID ? KEY_NONE : KEY_KNOWN;
    *key = (struct osc_key){.base = record->offset, .range = range, .bytes = bytes};
    memcpy(key->key, address_add(osc_payload_of(record), sizeof range), bytes);
    return true;
}

bool osc_on_key_record(struct osc_target *sender, const struct osc_record *record)
{
    struct btl_segment range;
    if (record->op >= USES || (record->kind != OSC_KEY_ENDED && record->payload < sizeof range))
        return false;
    if (record->kind == OSC_KEY_ENDED) {
        if (sender->keys)
            end_lent_key(sender->keys, record->op);
        return true;
    }
    memcpy(&range, osc_payload_of(record), sizeof range);
    if (record->kind == OSC_KEY)
        return take_key(sender->keys, record, range);
    struct osc_keys *keys = keys_of(sender);
    if (!range.bytes || (keys && keys->lent[record->op]))
        return false;
    lend_key(sender, keys, record->op, range);
    return true;
}

/* ---- The origin ---- */

static bool has_answer(const struct osc_wait *wait)
{
    return wait->target->keys->states[wait->goal] != KEY_ASKED || wait->target->channel->has_failed;
}

/* Ends the keys that must not outlast their users. True if no key has any. */
static bool end_idle_keys(struct osc_target *target)
{
    struct osc_keys *keys = target->keys;
    bool must_end = keys->has_failed || target->window->flavor == MPI_WIN_FLAVOR_DYNAMIC,
         are_idle = true;
    for (size_t use = 0; use < USES; use++) {
        are_idle &= !keys->users[use];
        if (!must_end || keys->users[use] || keys->is_awaited[use])
            continue;
        if (keys->states[use] == KEY_KNOWN && bml_is_connected(keys->peer) &&
            osc_send_request(target, (struct osc_record){OSC_KEY_ENDED, .op = (uint8_t)use}, NULL))
            bml_fail_for_memory(target->channel->peer, "a packet to it");
        keys->states[use] = KEY_UNASKED;
    }
    return are_idle;
}

/* While one thread waits for a key, others go without it. */
const struct osc_key *osc_obtain_key(struct osc_target *target, enum bml_direction direction,
                                     bool is_on_device, const struct dt_buffer *there)
{
    static const struct osc_condition answer = {has_answer, OSC_AWAITS_ENGINE, "a remote key from"};
    unsigned use = (direction == BML_PUT ? USE_PUTS : 0) | (is_on_device ? USE_DEVICE : 0);
    struct iovec hull = dt_hull(there);
    struct btl_segment wanted = {(uintptr_t)hull.iov_base, hull.iov_len};
    struct osc_record question = {OSC_KEY_WANTED, .op = (uint8_t)use, .payload = sizeof wanted};
    struct osc_keys *keys = keys_of(target);
    if (!keys || keys->has_failed || keys->is_awaited[use])
        return NULL;
    if (keys->states[use] == KEY_UNASKED && !osc_send_request(target, question, &wanted)) {
        keys->states[use] = KEY_ASKED;
        keys->is_awaited[use] = true;
        osc_wait(&answer, target, use);
        keys->is_awaited[use] = false;
    }
    if (keys->states[use] == KEY_KNOWN && !keys->has_failed &&
        segment_covers(keys->theirs[use].range, wanted)) {
        keys->users[use]++;
        return &keys->theirs[use];
    }
    end_idle_keys(target);
    return NULL;
}

bool osc_keys_have_failed(const struct osc_target *target)
{
    return target->keys->has_failed;
}

bool osc_return_key(struct osc_target *target, const struct osc_key *key, bool has_failed)
{
    struct osc_keys *keys = target->keys;
    keys->has_failed |= has_failed;
    keys->users[key - keys->theirs]--;
    return end_idle_keys(target) && keys->has_failed;
}
