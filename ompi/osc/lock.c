/* A ticket lock, in the target's control block. One word counts the requests and one the releases,
 * each with the writers in its lower half and the readers in its upper. A ticket is the first
 * word's value before the request. A writer's turn has come when all earlier claims are released,
 * and a reader's when all earlier writers' are. test/stress/models/window_lock.pml checks this.
 *
 * A rank that has mapped the control block draws its own ticket. For any other, a *guest*, the
 * target does, and tells it when its turn has come. Waiters poll, so a release costs one atomic
 * addition.
 *
 * A rank that dies with a ticket would keep all later ones waiting. The lock is then *broken*, and
 * they get an error. */
#include "ompi/osc/lock.h"

#include "ompi/osc/flush.h"
#include "ompi/osc/wait.h"

static uint64_t step_of(enum osc_lock_mode mode)
{
    return mode == OSC_EXCLUSIVE ? 1 : UINT64_C(1) << 32;
}

static void draw_ticket(struct osc_control *lock, struct osc_claim *claim)
{
    claim->ticket = atomic_fetch_add(&lock->requests, step_of(claim->mode));
}

static bool is_due(const struct osc_control *lock, const struct osc_claim *claim)
{
    uint64_t releases = lock->releases;
    return claim->mode == OSC_EXCLUSIVE ? releases == claim->ticket
                                        : (uint32_t)releases == (uint32_t)claim->ticket;
}

static void note_holder(struct osc_control *lock, int rank)
{
    atomic_store_explicit(&lock->last_holder, rank, memory_order_relaxed);
}

static void end_claim(struct osc_claim *claim)
{
    claim->mode = OSC_UNLOCKED;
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

static bool is_decided(const struct osc_wait *wait)
{
    const struct osc_target *target = wait->target;
    const struct osc_claim *claim = &target->own;
    return claim->grant != OSC_AWAITED || osc_is_lost(target->process) ||
           (target->control && (is_due(target->control, claim) || target->control->is_broken));
}

static void begin_claim(struct osc_target *target, enum osc_lock_mode mode, enum osc_grant grant)
{
    target->own.mode = mode;
    target->own.grant = grant;
    list_append(&target->window->claims, &target->own.link);
}

void osc_assume_lock(struct osc_target *target, enum osc_lock_mode mode)
{
    begin_claim(target, mode, OSC_UNCHECKED);
}

static int ask_for_lock(struct osc_target *target, enum osc_lock_mode mode)
{
    int error = target->control ? MPI_SUCCESS : osc_connect(target);
    if (error || target->own.mode != OSC_UNLOCKED) /* another thread has asked */
        return error;
    if (!target->control && (error = osc_send_request(
                                 target, (struct osc_record){OSC_LOCK, .op = (uint8_t)mode}, NULL)))
        return error;
    begin_claim(target, mode, OSC_AWAITED);
    if (target->control) {
        count_use(target, 1);
        draw_ticket(target->control, &target->own);
    }
    return MPI_SUCCESS;
}

static COLD int give_up(struct osc_target *target)
{
    if (target->control && target->own.mode != OSC_UNLOCKED) {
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
        [OSC_EXCLUSIVE] = {is_decided, OSC_AWAITS_HOLDER, "an exclusive lock of"}};
    struct osc_claim *claim = &target->own;
    int error = claim->mode == OSC_UNLOCKED ? ask_for_lock(target, mode) : MPI_SUCCESS;
    if (error)
        return error;
    osc_wait(&turns[mode], target, 0);
    if (claim->grant == OSC_AWAITED && target->control && is_due(target->control, claim) &&
        !osc_is_lost(target->process)) {
        claim->grant = OSC_GRANTED;
        note_holder(target->control, target->window->comm->rank);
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
        atomic_fetch_add(&target->control->releases, step_of(claim->mode));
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

/* Applicants are in the order of their tickets, so none is due unless the first is. */
static bool grant_in_turn(struct osc_window *window)
{
    struct osc_control *lock = window->control;
    bool has_answered = false;
    LIST_EACH (struct osc_target, guest, &window->applicants, in_applicants) {
        bool is_granted = is_due(lock, &guest->guest);
        if (!is_granted && !lock->is_broken)
            return has_answered;
        list_leave(&guest->in_applicants);
        guest->guest.grant = OSC_GRANTED;
        if (is_granted)
            note_holder(lock, osc_rank_of(guest));
        else
            end_claim(&guest->guest);
        if (bml_is_connected(guest->channel->peer)) {
            osc_add_reply(guest->channel, &(struct osc_record){OSC_GRANT, is_granted ? 0 : OSC_VOID,
                                                               .context = guest->context});
            osc_push(guest->channel);
        }
        has_answered = true;
    }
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

static bool on_lock(struct osc_target *guest, enum osc_lock_mode mode)
{
    struct osc_window *window = guest->window;
    if (guest->guest.mode != OSC_UNLOCKED || (mode != OSC_SHARED && mode != OSC_EXCLUSIVE))
        return false;
    guest->guest.mode = mode;
    guest->guest.grant = OSC_AWAITED;
    draw_ticket(window->control, &guest->guest);
    list_append(&osc.guests, &guest->guest.link);
    list_append(&window->applicants, &guest->in_applicants);
    grant_in_turn(window);
    if (!list_is_empty(&window->applicants)) {
        list_join(&osc.contested, &window->in_contested);
        osc_become_busy();
        bml_leave_work(&osc.engine->bml, false);
    }
    return true;
}

static bool on_unlock(struct osc_target *guest)
{
    if (guest->guest.mode == OSC_UNLOCKED || guest->guest.grant != OSC_GRANTED)
        return false;
    atomic_fetch_add(&guest->window->control->releases, step_of(guest->guest.mode));
    end_claim(&guest->guest);
    grant_in_turn(guest->window);
    return true;
}

bool osc_on_lock_record(struct osc_target *sender, const struct osc_record *record)
{
    if (record->kind == OSC_LOCK)
        return on_lock(sender, record->op);
    if (record->kind == OSC_UNLOCK)
        return on_unlock(sender);
    if (sender->control || sender->own.mode == OSC_UNLOCKED || sender->own.grant != OSC_AWAITED)
        return false;
    sender->own.grant = record->flags & OSC_VOID ? OSC_DENIED : OSC_GRANTED;
    return true;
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
