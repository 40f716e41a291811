/* A meeting has three rounds. In the first the processes say who and where they are, and then each
 * opens transports. The second is the fence, after which they start them. The third shows that all
 * have succeeded, and only then does the junction carry packets.
 *
 * Both ends of a pair must use the same junction, even if two threads meet the same group at once.
 * So the end with the lower name decides: it takes the first that it hears of, and in the fence it
 * declines any later one. */
#include "bml/meeting.h"

#include "bml/hub.h"
#include "bml/junction.h"
#include "bml/progress.h"
#include "opal/sys/host.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The far ranks that this process reaches by an earlier junction, and so declines in this one. The
 * value lists where each run of them begins and ends, in ascending order. */
static const char declined_key[] = "tern.declined";

struct identity {
    uint64_t job, host;
    uint32_t rank, job_size, leader, unused;
};

struct agenda {
    struct bml *bml;
    struct bml_meeting *meeting;
    struct identity own;
    struct side {
        const struct identity *members;
        uint32_t first, count; /* of its ranks in the mesh */
    } sides[2];
    bool needs_transports;
};

static enum tern_status no_memory(void)
{
    return status_fail(TERN_NO_MEMORY, "out of memory");
}

static enum tern_status garbled(void)
{
    return status_fail(TERN_FAILED, "the other group sent a malformed description of itself");
}

static bool precedes(const struct identity *one, const struct identity *other)
{
    return one->job != other->job ? one->job < other->job : one->rank < other->rank;
}

/* ---- After the first round ---- */

static enum tern_status read_sides(struct agenda *agenda, const struct modex_blob groups[2])
{
    struct side *near = &agenda->sides[MEETING_NEAR], *far = &agenda->sides[MEETING_FAR];
    for (size_t i = 0; i < 2; i++) {
        size_t count = groups[i].bytes / sizeof(struct identity);
        if (!count || count > INT32_MAX || groups[i].bytes % sizeof(struct identity))
            return garbled();
        agenda->sides[i] = (struct side){(const void *)groups[i].data, 0, (uint32_t)count};
    }
    if (precedes(near->members, far->members))
        far->first = near->count;
    else
        near->first = far->count;
    return TERN_OK;
}

static const struct identity *identity_at(const struct agenda *agenda, uint32_t rank)
{
    const struct side *near = &agenda->sides[MEETING_NEAR];
    const struct side *side = rank - near->first < near->count ? near : near + 1;
    return &side->members[rank - side->first];
}

static int compare_hosts(const void *one, const void *other)
{
    uint64_t a = ((const struct identity *)one)->host, b = ((const struct identity *)other)->host;
    return (a > b) - (a < b);
}

/* For tdestroy: the tree does not own its items. */
static void keep(void *identity)
{
    (void)identity;
}

/* Numbers the hosts, and lists this one's ranks. If all of those are on the near side, they have no
 * use for shared memory, so each counts as alone. */
static enum tern_status place_members(const struct agenda *agenda, struct bml_junction *junction)
{
    struct exchange *exchange = &junction->exchange;
    const struct side *far = &agenda->sides[MEETING_FAR];
    bool shares_host = false;
    for (uint32_t i = 0; i < far->count; i++)
        shares_host |= far->members[i].host == agenda->own.host;
    uint32_t *local_ranks = calloc(exchange->size, sizeof *local_ranks), rank = 0;
    exchange->local_ranks = local_ranks;
    void *hosts = NULL;
    for (const struct identity **found; local_ranks && rank < exchange->size; rank++) {
        const struct identity *member = identity_at(agenda, rank);
        if (!(found = (const struct identity **)tsearch(member, &hosts, compare_hosts)))
            break;
        const struct side *side =
            &agenda->sides[*found >= far->members && *found < far->members + far->count];
        junction->members[rank].node = side->first + (uint32_t)(*found - side->members);
        if (shares_host ? member->host == agenda->own.host : rank == exchange->rank)
            local_ranks[exchange->local_count++] = rank;
    }
    tdestroy(hosts, keep);
    return rank == exchange->size ? TERN_OK : no_memory();
}

static enum tern_status find_job(const struct agenda *agenda, const struct identity *member,
                                 struct bml_job **job)
{
    struct bml_junction *junction = agenda->meeting->junction;
    size_t held = junction->job_count;
    if (member->rank >= member->job_size || member->leader >= member->job_size)
        return garbled();
    if (!*job || (*job)->id != member->job)
        *job = bml_add_job(agenda->bml, member->job, member->job_size);
    if (!*job || !junction_hold_job(junction, *job))
        return no_memory();
    (*job)->meetings += junction->job_count - held;
    (*job)->is_unused = false;
    return (*job)->size == member->job_size ? TERN_OK : garbled();
}

static void lead_to(struct bml_junction *junction, uint32_t rank, struct bml_job *job,
                    uint32_t rank_in_job)
{
    job->ranks[rank_in_job].junction = junction;
    job->ranks[rank_in_job].mesh_rank = rank;
    junction->members[rank].process = job->first + rank_in_job;
}

/* Enters the far group in the process table, and decides for the pairs that are this end's to
 * decide. */
static enum tern_status enter_far_side(struct agenda *agenda, uint32_t *declined, size_t *count)
{
    struct bml_junction *junction = agenda->meeting->junction;
    const struct side *far = &agenda->sides[MEETING_FAR];
    struct bml_job *job = NULL;
    for (uint32_t i = 0; i < far->count; i++) {
        const struct identity *member = &far->members[i];
        if (member->job == agenda->own.job) {
            if (member->rank == agenda->own.rank)
                return status_fail(TERN_BAD_VALUE, "a process would be in both groups");
            agenda->meeting->processes[i] = member->rank;
            continue;
        }
        enum tern_status status = find_job(agenda, member, &job);
        if (status != TERN_OK)
            return status;
        agenda->meeting->processes[i] = job->first + member->rank;
        job->ranks[member->rank].leader = member->leader;
        bool is_reached = job->ranks[member->rank].junction != NULL;
        agenda->needs_transports |= !is_reached;
        if (is_reached != (*count % 2 == 1))
            declined[(*count)++] = far->first + i;
        if (!is_reached && precedes(&agenda->own, member))
            lead_to(junction, far->first + i, job, member->rank);
    }
    return TERN_OK;
}

static enum tern_status open_junction(struct agenda *agenda)
{
    struct bml_meeting *meeting = agenda->meeting;
    const struct side *near = &agenda->sides[MEETING_NEAR], *far = &agenda->sides[MEETING_FAR];
    meeting->count = far->count;
    if (!(meeting->processes = calloc(far->count, sizeof *meeting->processes)) ||
        !(meeting->junction =
              junction_new(agenda->bml, near->first + meeting->rank, near->count + far->count)))
        return no_memory();
    struct exchange *exchange = &meeting->junction->exchange;
    uint32_t *declined = calloc(far->count, sizeof *declined);
    size_t count = 0;
    enum tern_status status = declined ? enter_far_side(agenda, declined, &count) : no_memory();
    if (status == TERN_OK)
        status = exchange->put(exchange, declined_key, declined, count * sizeof *declined);
    free(declined);
    if (status == TERN_OK)
        status = place_members(agenda, meeting->junction);
    return status == TERN_OK && agenda->needs_transports ? mesh_open(&meeting->junction->mesh)
                                                         : status;
}

/* ---- The fence ---- */

/* Each process's entry follows its length. */
static enum tern_status split_entries(struct bml_junction *junction, const struct side *side,
                                      struct modex_blob all)
{
    size_t at = 0;
    for (uint32_t i = 0, bytes; i < side->count; i++, at += bytes) {
        if (all.bytes - at < sizeof bytes)
            return garbled();
        memcpy(&bytes, all.data + at, sizeof bytes);
        at += sizeof bytes;
        if (all.bytes - at < bytes)
            return garbled();
        junction->members[side->first + i].entry = (struct modex_blob){all.data + at, bytes};
    }
    return TERN_OK;
}

/* Sets `*has_failed_everywhere` if the others know of the result. */
static enum tern_status fence(const struct agenda *agenda, enum tern_status status,
                              bool *has_failed_everywhere)
{
    struct bml_meeting *meeting = agenda->meeting;
    struct bml_junction *junction = meeting->junction;
    struct modex_blob own = {0}, unused[2] = {0};
    if (status == TERN_OK) {
        uint32_t bytes = (uint32_t)junction->own_entry.bytes;
        own = (struct modex_blob){malloc(sizeof bytes + bytes), sizeof bytes + bytes};
        if (own.data)
            memcpy(mempcpy(own.data, &bytes, sizeof bytes), junction->own_entry.data, bytes);
        else
            status = no_memory();
    }
    status = meeting->allgather(meeting, status, own, junction ? junction->sides : unused);
    free(own.data);
    *has_failed_everywhere = status != TERN_OK;
    for (size_t i = 0; status == TERN_OK && junction && i < 2; i++)
        status = split_entries(junction, &agenda->sides[i], junction->sides[i]);
    return status;
}

static enum tern_status is_declined_by(struct bml_junction *junction, uint32_t rank, uint32_t *list,
                                       size_t room, bool *is_declined)
{
    struct exchange *exchange = &junction->exchange;
    size_t bytes = room * sizeof *list, passed = 0;
    enum tern_status status = exchange->get(exchange, rank, declined_key, list, &bytes);
    while (status == TERN_OK && passed < bytes / sizeof *list && list[passed] <= exchange->rank)
        passed++;
    *is_declined = passed % 2;
    return status;
}

/* For the pairs that the far end decides. */
static enum tern_status adopt_decisions(const struct agenda *agenda)
{
    struct bml_junction *junction = agenda->meeting->junction;
    const struct side *far = &agenda->sides[MEETING_FAR];
    size_t room = agenda->sides[MEETING_NEAR].count;
    uint32_t *list = calloc(room, sizeof *list);
    enum tern_status status = list ? TERN_OK : no_memory();
    struct bml_job *job = NULL;
    for (uint32_t i = 0; status == TERN_OK && i < far->count; i++) {
        const struct identity *member = &far->members[i];
        bool is_declined;
        if (member->job < agenda->own.job && (status = find_job(agenda, member, &job)) == TERN_OK &&
            (status = is_declined_by(junction, far->first + i, list, room, &is_declined)) ==
                TERN_OK &&
            !is_declined && !job->ranks[member->rank].junction)
            lead_to(junction, far->first + i, job, member->rank);
    }
    free(list);
    return status;
}

/* ---- The whole ---- */

/* A process that waits for this one's shared memory gives up once its socket is gone. */
static enum tern_status start(const struct agenda *agenda, enum tern_status status)
{
    struct bml_junction *junction = agenda->meeting->junction;
    if (status == TERN_OK)
        status = mesh_start_on_host(&junction->mesh);
    bml_lock(agenda->bml);
    if (status == TERN_OK)
        status = adopt_decisions(agenda);
    if (status == TERN_OK)
        status = mesh_start_networks(&junction->mesh);
    if (status != TERN_OK)
        mesh_close(&junction->mesh);
    bml_unlock(agenda->bml);
    return status;
}

static bool leads_anywhere(const struct bml *bml, const struct bml_junction *junction)
{
    bool found = false;
    for (uint32_t rank = 0; rank < junction->exchange.size; rank++)
        found |= bml_is_foreign(bml, junction->members[rank].process);
    return found;
}

static enum tern_status put_into_service(struct bml *bml, struct bml_junction *junction)
{
    if (!leads_anywhere(bml, junction))
        return TERN_OK;
    enum tern_status status = hub_add_mesh(bml, &junction->mesh);
    junction->is_open = status == TERN_OK;
    for (size_t i = 0; i < junction->mesh.carrier_count; i++)
        bml_carrier_index(bml, junction->mesh.transports[i]->component);
    return status;
}

/* It first frees what ended jobs have left, so that a loop of spawns holds little at any time. */
static enum tern_status begin(struct agenda *agenda)
{
    struct bml *bml = agenda->bml;
    const struct exchange *job = bml->host.exchange;
    bml_lock(bml);
    bml->junctions.is_in_use = agenda->meeting->is_in_use;
    junction_sweep(bml);
    bml_unlock(bml);
    bml_drain(bml, NULL, NULL); /* the transports report what that sweep has found */
    bml_lock(bml);
    junction_sweep(bml);
    bml->junctions.opening++;
    enum tern_status status = bml_identify_job(bml);
    agenda->own = (struct identity){
        bml->processes.own_job, host_identity(), job->rank, job->size, job->local_ranks[0], 0};
    bml_unlock(bml);
    return status;
}

static enum tern_status agree(struct bml_meeting *meeting, enum tern_status status)
{
    struct modex_blob nothing[2] = {0};
    status = meeting->allgather(meeting, status, (struct modex_blob){0}, nothing);
    free(nothing[0].data);
    free(nothing[1].data);
    return status;
}

enum tern_status bml_meet(struct bml *bml, struct bml_meeting *meeting)
{
    struct agenda agenda = {.bml = bml, .meeting = meeting};
    struct modex_blob identities[2] = {0};
    enum tern_status status = begin(&agenda);
    status = meeting->allgather(
        meeting, status, (struct modex_blob){(char *)&agenda.own, sizeof agenda.own}, identities);
    bool has_failed_everywhere = status != TERN_OK;
    if (!has_failed_everywhere) {
        bml_lock(bml);
        if ((status = read_sides(&agenda, identities)) == TERN_OK)
            status = open_junction(&agenda);
        bml_unlock(bml);
        status = fence(&agenda, status, &has_failed_everywhere);
    }
    if (!has_failed_everywhere)
        status = agree(meeting, start(&agenda, status));
    free(identities[0].data);
    free(identities[1].data);

    bml_lock(bml);
    if (status == TERN_OK)
        status = put_into_service(bml, meeting->junction);
    bml->junctions.opening--;
    bml_unlock(bml);
    return status;
}

void bml_end_meeting(struct bml *bml, struct bml_meeting *meeting)
{
    struct bml_junction *junction = meeting->junction;
    bml_lock(bml);
    for (size_t i = 0; junction && i < junction->job_count; i++)
        junction->jobs[i]->meetings--;
    if (junction && !junction->is_open)
        junction_close(junction);
    bml_unlock(bml);
    free(meeting->processes);
}
