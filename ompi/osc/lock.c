/* A rank that has mapped the target's control block works the lock in it itself: see rwlock.h. For
 * any other, a *guest*, the target does, and tells it when its turn has come. Waiters poll.
 *
 * One that is about to sleep leaves its rank in the control block that its ticket picks, where the
 * release that makes it due finds it. Two may pick the same block, so sleeps are also short.
 *
 * A rank that dies with a claim would keep all later ones waiting. The lock is then *broken*, and
 * they get an error. */
#include "ompi/osc/lock.h"

#include "bml/process.h"
#include "ompi/osc/flush.h"
#include "ompi/osc/wait.h"

static atomic_int *sleeper_at(const struct osc_window *window, const struct osc_control *control,
                              uint32_t place)
{
    return &window->segment
                .controls[((size_t)place + (size_t)control->rank) % window->segment.count]
                .sleeper;
}

static void wake(const struct osc_window *window, const struct osc_control *control, uint32_t place)
{
    atomic_int *sleeper = sleeper_at(window, control, place);
    int rank = *sleeper ? atomic_exchange(sleeper, 0) - 1 : -1;
    struct bml_peer *peer = rank < 0 || rank == window->comm->rank
                                ? NULL
                                : bml_connect(&osc.engine->bml, comm_process(window->comm, rank));
    if (peer && bml_is_connected(peer))
        bml_send_control(peer, &(struct osc_packet){.kind = WIRE_OWNERS},
                         sizeof(struct osc_packet));
}

static void release(const struct osc_window *window, struct osc_control *control,
                    const struct osc_turn *turn)
{
    osc_rwlock_release(&control->lock, turn);
    uint64_t releases = control->lock.releases;
    if (control->lock.requests != releases)
        wake(window, control, osc_rwlock_place(releases));
}

/* The next ticket may be another reader's. */
static void grant(const struct osc_window *window, struct osc_control *control,
                  struct osc_claim *claim, int rank)
{
    uint32_t next = osc_rwlock_place(claim->turn.ticket) + 1;
    claim->grant = OSC_GRANTED;
    atomic_store_explicit(&control->last_holder, rank, memory_order_relaxed);
    if (claim->turn.mode == OSC_SHARED && osc_rwlock_place(control->lock.requests) != next)
        wake(window, control, next);
}

static void end_claim(struct osc_claim *claim)
{
    claim->turn.mode = OSC_UNLOCKED;
    list_leave(&claim->link);
}

/* ---- This process's claims ---- */

static void count_use(const struct osc_target *target, int change)
{
    atomic_uint *count = &target->window->control->locks_in_use;
    atomic_store_explicit(count,
                          atomic_load_explicit(count, memory_order_relaxed) + (unsigned)change,
                          memory_order_relaxed);
}

static void note_age(struct osc_window *window, uint64_t age)
{
    window->youngest_seen = size_max(window->youngest_seen, age);
}

static bool is_decided(const struct osc_wait *wait)
{
    struct osc_target *target = wait->target;
    struct osc_control *control = target->control;
    return target->own.grant != OSC_AWAITED || osc_is_lost(target->process) ||
           (control && (osc_rwlock_try(&control->lock, &target->own.turn) || control->is_broken));
}

static void begin_claim(struct osc_target *target, enum osc_lock_mode mode, enum osc_grant state)
{
    target->own.turn.mode = mode;
    target->own.turn.age = target->window->age;
    target->own.grant = state;
    list_append(&target->window->claims, &target->own.link);
}

void osc_assume_lock(struct osc_target *target, enum osc_lock_mode mode)
{
    begin_claim(target, mode, OSC_UNCHECKED);
}

static int ask_for_lock(struct osc_target *target, enum osc_lock_mode mode)
{
    int error = target->control ? MPI_SUCCESS : osc_connect(target);
    if (error || target->own.turn.mode != OSC_UNLOCKED) /* another thread has asked */
        return error;
    if (!target->control &&
        (error = osc_send_request(
             target,
             (struct osc_record){OSC_LOCK, .op = (uint8_t)mode, .offset = target->window->age},
             NULL)))
        return error;
    begin_claim(target, mode, OSC_AWAITED);
    if (target->control) {
        count_use(target, 1);
        osc_rwlock_request(&target->control->lock, &target->own.turn);
    }
    return MPI_SUCCESS;
}

static COLD int give_up(struct osc_target *target)
{
    if (target->control && target->own.turn.mode != OSC_UNLOCKED) {
        target->control->is_broken = true;
        count_use(target, -1);
    }
    target->own.grant = OSC_DENIED;
    end_claim(&target->own);
    if (osc_is_lost(target->process))
        return osc_report_loss(target->process);
    return error_fail(MPI_ERR_PROC_ABORTED,
                      "a rank was lost while it held or awaited a lock, so rank %d's cannot be had",
                      osc_rank_of(target));
}

int osc_acquire(struct osc_target *target, enum osc_lock_mode mode)
{
    static const struct osc_condition turns[] = {
        [OSC_SHARED] = {is_decided, OSC_AWAITS_HOLDER, "a shared lock of"},
        [OSC_EXCLUSIVE] = {is_decided, OSC_AWAITS_HOLDER, "an exclusive lock of"},
        [OSC_SHARED_BY_ALL] = {is_decided, OSC_AWAITS_HOLDER, "a shared lock of"}};
    struct osc_claim *claim = &target->own;
    int error = claim->turn.mode == OSC_UNLOCKED ? ask_for_lock(target, mode) : MPI_SUCCESS;
    if (error)
        return error;
    osc_wait(&turns[mode], target, 0);
    if (claim->grant == OSC_AWAITED && target->control && claim->turn.has_come &&
        !osc_is_lost(target->process)) {
        grant(target->window, target->control, claim, target->window->comm->rank);
        note_age(target->window, target->control->lock.youngest);
    }
    return claim->grant == OSC_GRANTED || claim->grant == OSC_UNCHECKED ? MPI_SUCCESS
                                                                        : give_up(target);
}

/* A guest's unlock follows its operations on the channel, so it need not wait for them. */
int osc_release(struct osc_target *target)
{
    struct osc_claim *claim = &target->own;
    bool is_held = claim->grant == OSC_GRANTED;
    int error = osc_flush(target, target->control ? OSC_REMOTELY : OSC_IN_ORDER);
    if (is_held && target->control) {
        release(target->window, target->control, &claim->turn);
        count_use(target, -1);
    } else if (is_held && !error && !(error = osc_connect(target)) &&
               !(error = osc_send_request(target, (struct osc_record){.kind = OSC_UNLOCK}, NULL))) {
        target->last_item = target->channel->issued;
        list_join(&target->window->unflushed, &target->in_unflushed);
    }
    end_claim(claim);
    return error;
}

/* ---- Guests ---- */

/* False while it has to wait. */
static bool answer(struct osc_window *window, struct osc_target *guest)
{
    struct osc_control *control = window->control;
    bool is_granted = osc_rwlock_try(&control->lock, &guest->guest.turn);
    if (!is_granted && !control->is_broken)
        return false;
    list_leave(&guest->in_applicants);
    if (is_granted)
        grant(window, control, &guest->guest, osc_rank_of(guest));
    else
        end_claim(&guest->guest);
    if (bml_is_connected(guest->channel->peer)) {
        osc_add_reply(guest->channel, &(struct osc_record){OSC_GRANT, is_granted ? 0 : OSC_VOID,
                                                           .context = guest->context,
                                                           .offset = control->lock.youngest});
        osc_push(guest->channel);
    }
    return true;
}

/* Applicants with tickets are in the order of those, so none is due unless the first is. */
static bool grant_in_turn(struct osc_window *window)
{
    bool has_answered = false;
    LIST_EACH (struct osc_target, guest, &window->applicants, in_applicants) {
        if (!answer(window, guest))
            break;
        has_answered = true;
    }
    LIST_EACH (struct osc_target, guest, &window->applicants_at_gate, in_applicants)
        has_answered |= answer(window, guest);
    if (list_is_empty(&window->applicants) && list_is_empty(&window->applicants_at_gate))
        list_leave(&window->in_contested);
    return has_answered;
}

bool osc_grant_locks(void)
{
    bool has_answered = false;
    LIST_EACH (struct osc_window, window, &osc.contested, in_contested)
        has_answered |= grant_in_turn(window);
    return has_answered;
}

static bool on_lock(struct osc_target *guest, const struct osc_record *record)
{
    struct osc_window *window = guest->window;
    struct osc_claim *claim = &guest->guest;
    if (claim->turn.mode != OSC_UNLOCKED || record->op == OSC_UNLOCKED ||
        record->op > OSC_SHARED_BY_ALL)
        return false;
    claim->turn = (struct osc_turn){.mode = record->op, .age = record->offset};
    claim->grant = OSC_AWAITED;
    osc_rwlock_request(&window->control->lock, &claim->turn);
    list_append(&osc.guests, &claim->link);
    if (answer(window, guest))
        return true;
    list_append(record->op == OSC_SHARED_BY_ALL ? &window->applicants_at_gate : &window->applicants,
                &guest->in_applicants);
    list_join(&osc.contested, &window->in_contested);
    osc_become_busy();
    bml_leave_work(&osc.engine->bml, false);
    return true;
}

static bool on_unlock(struct osc_target *guest)
{
    if (guest->guest.turn.mode == OSC_UNLOCKED || guest->guest.grant != OSC_GRANTED)
        return false;
    release(guest->window, guest->window->control, &guest->guest.turn);
    end_claim(&guest->guest);
    grant_in_turn(guest->window);
    return true;
}

bool osc_on_lock_record(struct osc_target *sender, const struct osc_record *record)
{
    if (record->kind == OSC_LOCK)
        return on_lock(sender, record);
    if (record->kind == OSC_UNLOCK)
        return on_unlock(sender);
    if (sender->control || sender->own.turn.mode == OSC_UNLOCKED ||
        sender->own.grant != OSC_AWAITED)
        return false;
    note_age(sender->window, record->offset);
    sender->own.grant = record->flags & OSC_VOID ? OSC_DENIED : OSC_GRANTED;
    return true;
}

/* ---- Sleeping ---- */

/* True if its turn has come meanwhile. */
static bool ask_to_be_woken(const struct osc_window *window, struct osc_control *control,
                            struct osc_turn *turn)
{
    if (turn->mode == OSC_UNLOCKED) /* another thread has given up */
        return true;
    if (turn->mode != OSC_SHARED_BY_ALL)
        *sleeper_at(window, control, osc_rwlock_place(turn->ticket)) = window->comm->rank + 1;
    return osc_rwlock_try(&control->lock, turn);
}

/* The sleep is a small share of the time that it has waited. */
uint64_t osc_lock_before_sleep(uint64_t idle_since)
{
    enum { SHORTEST = 20 * MICROSECOND, SHARE = 16, LONGEST = 2 * MILLISECOND };
    bool waits = !list_is_empty(&osc.contested), is_due = false;
    LIST_EACH (struct osc_window, window, &osc.contested, in_contested)
        if (!list_is_empty(&window->applicants))
            is_due |= ask_to_be_woken(
                window, window->control,
                &CONTAINER_OF(window->applicants.next, struct osc_target, in_applicants)
                     ->guest.turn);
    LIST_EACH (struct osc_wait, wait, &osc.waits, link)
        if (osc_awaits_mapped_lock(wait)) {
            waits = true;
            is_due |= ask_to_be_woken(wait->target->window, wait->target->control,
                                      &wait->target->own.turn);
        }
    if (!waits || is_due)
        return is_due ? 0 : UINT64_MAX;
    uint64_t now = clock_nanoseconds();
    return size_min(SHORTEST + (now - size_min(now, idle_since)) / SHARE, LONGEST);
}

/* ---- Failure ---- */

void osc_break_locks_of(uint32_t process)
{
    LIST_EACH (struct osc_target, guest, &osc.guests, guest.link)
        if (guest->process == process) {
            guest->window->control->is_broken = true;
            list_leave(&guest->in_applicants);
            end_claim(&guest->guest);
        }
}

/* A control block does not say which locks its owner uses, so any may be this one. */
void osc_watch_holders(struct osc_window *window, struct osc_control *lock)
{
    const struct osc_segment *segment = &window->segment;
    for (const struct osc_control *other = segment->controls;
         other < segment->controls + segment->count; other++) {
        if (!other->locks_in_use)
            continue;
        uint32_t process = comm_process(window->comm, other->rank);
        osc_watch(process);
        if (osc_is_lost(process))
            lock->is_broken = true;
    }
}

void osc_watch_guests(void)
{
    LIST_EACH (struct osc_window, window, &osc.contested, in_contested)
        osc_watch_holders(window, window->control);
    LIST_EACH (struct osc_target, guest, &osc.guests, guest.link)
        osc_watch(guest->process);
}
