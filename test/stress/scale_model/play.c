#include "test/stress/scale_model/play.h"

#include "test/stress/scale_model/machine.h"
#include "test/stress/scale_model/memory.h"

#include <stdlib.h>

enum event_kind { SEND, RECEIVE, WAIT, POST, READ };

enum { NOT_PLAYED = -1 };

struct event {
    uint8_t kind, team;
    bool is_remote;
    int peer;        /* or NOT_PLAYED */
    uint32_t number; /* a post's turn; or how many messages, which is 1 for a peer that is played */
};

struct events {
    struct event *list;
    size_t count, capacity;
};

struct message {
    struct message *next;
    int source;
    struct rounds arrival;
};

struct player {
    struct events events;
    size_t next;
    struct rounds now, sending, receiving; /* the last two: when that side is free again */
    struct message *inbox, **inbox_end;
    struct posts {
        struct post {
            bool is_made;
            struct rounds time;
        } * by_turn;
        size_t capacity;
    } posts[TEAM_IDS];
};

/* ---- From steps to events ---- */

static struct {
    const bool *is_played;
    uint32_t host;
    struct events *events, receives; /* a receive takes its time at the next wait */
    size_t (*link_bytes)[2];         /* by host: out, in */
} noting;

static void append(struct events *events, struct event event)
{
    struct event *last = events->count ? &events->list[events->count - 1] : NULL;
    if (last && event.kind <= WAIT && event.kind == last->kind && event.peer == NOT_PLAYED &&
        last->peer == NOT_PLAYED && event.is_remote == last->is_remote) {
        last->number += event.number;
        return;
    }
    events->list = grown(events->list, &events->capacity, events->count, sizeof event);
    events->list[events->count++] = event;
}

static int if_played(int rank)
{
    return noting.is_played[rank] ? rank : NOT_PLAYED;
}

static void note_message(const struct step *step)
{
    bool receives = step->kind == STEP_RECEIVE;
    struct event event = {receives ? RECEIVE : SEND,
                          .is_remote = machine.host_of[step->message.peer] != noting.host,
                          if_played(step->message.peer), 1};
    if (event.is_remote)
        noting.link_bytes[noting.host][receives] += step->message.data.bytes;
    append(receives ? &noting.receives : noting.events, event);
}

static void note_wait(void)
{
    for (size_t i = 0; i < noting.receives.count; i++)
        append(noting.events, noting.receives.list[i]);
    noting.receives.count = 0;
    append(noting.events, (struct event){WAIT, .peer = NOT_PLAYED});
}

static void note(const struct step *step)
{
    switch (step->kind) {
    case STEP_SEND:
    case STEP_RECEIVE:
        note_message(step);
        break;
    case STEP_WAIT:
        note_wait();
        break;
    case STEP_POST:
        note_wait();
        append(noting.events, (struct event){POST, (uint8_t)step->post.turn.team,
                                             .number = step->post.turn.number});
        break;
    case STEP_READ:
        if (machine.host_of[step->read.writer] != noting.host)
            give_up("a rank reads a post of rank %d, which is on another host", step->read.writer);
        append(noting.events, (struct event){READ, (uint8_t)step->read.turn.team, false,
                                             if_played(step->read.writer), step->read.turn.number});
        break;
    case STEP_THEN:
        give_up("the model cannot follow steps that depend on data");
    default:
        break;
    }
}

/* ---- Time ---- */

static struct player **players; /* by rank */

static struct rounds later(struct rounds a, struct rounds b)
{
    return (struct rounds){a.network > b.network ? a.network : b.network,
                           a.host > b.host ? a.host : b.host};
}

static struct rounds after(struct rounds time, bool is_remote, uint32_t rounds)
{
    *(is_remote ? &time.network : &time.host) += rounds;
    return time;
}

static void deliver(struct player *to, int source, struct rounds arrival)
{
    struct message *message = zeroed(1, sizeof *message);
    *message = (struct message){NULL, source, arrival};
    *to->inbox_end = message;
    to->inbox_end = &message->next;
}

static bool take_message(struct player *self, int source, struct rounds *arrival)
{
    struct message **link = &self->inbox;
    while (*link && (*link)->source != source)
        link = &(*link)->next;
    struct message *message = *link;
    if (!message)
        return false;
    *link = message->next;
    if (!*link)
        self->inbox_end = link;
    *arrival = message->arrival;
    free(message);
    return true;
}

static struct post *post_of(struct player *writer, struct event event)
{
    struct posts *posts = &writer->posts[event.team];
    posts->by_turn = grown(posts->by_turn, &posts->capacity, event.number, sizeof(struct post));
    return &posts->by_turn[event.number];
}

/* False if it must wait for another rank. */
static bool happen(struct player *self, int rank, struct event event)
{
    struct post source = {.is_made = true};
    switch (event.kind) {
    case SEND:
        self->sending = after(later(self->now, self->sending), event.is_remote, event.number);
        if (event.peer != NOT_PLAYED)
            deliver(players[event.peer], rank, self->sending);
        return true;
    case RECEIVE:
        if (event.peer != NOT_PLAYED && !take_message(self, event.peer, &source.time))
            return false;
        self->receiving = later(
            source.time, after(later(self->now, self->receiving), event.is_remote, event.number));
        return true;
    case WAIT:
        self->now = later(self->now, later(self->sending, self->receiving));
        return true;
    case POST:
        *post_of(self, event) = (struct post){true, self->now};
        return true;
    default:
        if (event.peer != NOT_PLAYED)
            source = *post_of(players[event.peer], event);
        if (source.is_made)
            self->now = after(later(self->now, source.time), false, 1);
        return source.is_made;
    }
}

static void run(const int ranks[], size_t count)
{
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (size_t i = 0; i < count; i++) {
            struct player *self = players[ranks[i]];
            for (; self->next < self->events.count &&
                   happen(self, ranks[i], self->events.list[self->next]);
                 self->next++)
                has_moved = true;
        }
    }
}

static struct rounds finish(int rank)
{
    struct player *self = players[rank];
    struct rounds end = self->now;
    if (self->next < self->events.count)
        give_up("rank %d waits for ever for rank %d", rank, self->events.list[self->next].peer);
    if (self->inbox)
        give_up("rank %d never receives a message from rank %d", rank, self->inbox->source);
    for (int team = 0; team < TEAM_IDS; team++)
        free(self->posts[team].by_turn);
    free(self->events.list);
    free(self);
    return end;
}

struct cost play_call(struct call call, const bool is_played[])
{
    struct cost cost = {0};
    size_t count = 0, most_steps = 0;
    int *ranks = zeroed((size_t)machine.ranks, sizeof *ranks), longest = 0;
    players = zeroed((size_t)machine.ranks, sizeof(struct player *));
    noting.is_played = is_played;
    noting.link_bytes = zeroed((size_t)machine.hosts, sizeof *noting.link_bytes);
    for (int rank = 0; rank < machine.ranks; rank++) {
        if (!is_played[rank])
            continue;
        struct player *self = players[rank] = zeroed(1, sizeof *self);
        ranks[count++] = rank;
        self->inbox_end = &self->inbox;
        noting.host = machine.host_of[rank];
        noting.events = &self->events;
        struct recorded recorded = record(rank, call, note);
        note_wait();
        cost.scratch_bytes = size_max(cost.scratch_bytes, recorded.scratch_bytes);
        longest = recorded.steps > most_steps ? rank : longest;
        most_steps = size_max(most_steps, recorded.steps);
    }
    cost.schedule_bytes = record(longest, call, NULL).schedule_bytes;

    run(ranks, count);
    for (size_t i = 0; i < count; i++)
        cost.rounds = later(cost.rounds, finish(ranks[i]));
    for (int host = 0; host < machine.hosts; host++)
        cost.link_bytes = size_max(
            cost.link_bytes, size_max(noting.link_bytes[host][0], noting.link_bytes[host][1]));
    free(noting.link_bytes);
    free(players);
    free(ranks);
    return cost;
}
