/* Finding the addresses that really reach a peer. They are dialled likeliest first, each a moment
 * after the last or as soon as that fails, so a dead one costs little. Once there is a rail, every
 * other address on a network that the two hosts share is dialled too. */
#include "btl/tcp/sockets.h"
#include "btl/tcp/tcp.h"
#include "opal/sys/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGGER = 25 * MILLISECOND, ANSWERS_PER_CHECK = 4 };

/* The lowest score of an address that this host does not have, and of one on our networks. */
enum { FOREIGN = 2, DIRECT = 3 };

static struct tcp_candidate assess(const struct tcp_ports *ports, const struct tcp_port *port,
                                   bool is_local)
{
    struct tcp_candidate candidate = {.port = *port};
    if (port->is_loopback || tcp_ports_find(ports, port)) {
        candidate.score = port->is_loopback == is_local;
        return candidate;
    }
    candidate.score = FOREIGN;
    for (const struct tcp_port *own = ports->address.ports;
         own < ports->address.ports + ports->count; own++)
        if (tcp_same_network(own, port)) {
            candidate.is_direct = true;
            candidate.score = DIRECT + (uint32_t)size_min(own->speed, port->speed);
        }
    return candidate;
}

struct tcp_dial *tcp_dial_new(const struct tcp *tcp, uint32_t process,
                              const struct tcp_address *address, size_t port_count)
{
    struct tcp_dial *dial = malloc(sizeof *dial + port_count * sizeof *dial->candidates);
    if (!dial)
        return NULL;
    *dial = (struct tcp_dial){.process = process, .hello = address->hello, .reply = address->reply};
    bool local = exchange_find_local(tcp->btl.host->exchange, process, &(uint32_t){0});
    for (const struct tcp_port *port = address->ports; port < address->ports + port_count; port++) {
        if (port->interface >= TCP_MAX_PORTS || port->ip_version == tcp->settings.disabled_version)
            continue;
        struct tcp_candidate candidate = assess(&tcp->ports, port, local);
        size_t at = dial->count++;
        for (; at > 0 && dial->candidates[at - 1].score < candidate.score; at--)
            dial->candidates[at] = dial->candidates[at - 1];
        dial->candidates[at] = candidate;
    }
    /* An address that this host has too, such as docker0's, would only show the secret to a local
     * process. It is dialled only if the peer has no others: the two hosts may really be one. */
    for (size_t i = 1; i < dial->count && dial->candidates[0].score >= FOREIGN; i++)
        if (dial->candidates[i].score < FOREIGN)
            dial->candidates[i].fault = "this host has it too";
    return dial;
}

static uint64_t check_duration(const struct tcp *tcp)
{
    return tcp->btl.host->timeout / 2;
}

static void start_connecting(struct tcp *tcp, struct tcp_dial *dial,
                             struct tcp_candidate *candidate)
{
    union tcp_sockaddr address;
    socklen_t length = tcp_sockaddr_of(&candidate->port, &address);
    int socket = tcp_socket_for(&candidate->port, &tcp->settings);
    candidate->dialled++;
    if (socket >= 0)
        tcp_set_timeouts(socket,
                         dial->check.is_wanted ? check_duration(tcp) : tcp->btl.host->timeout);
    if (socket >= 0 && (connect(socket, &address.any, length) == 0 || errno == EINPROGRESS)) {
        candidate->error = tcp_handshake_begin(tcp, socket, dial, candidate) ? 0 : errno;
        return;
    }
    candidate->error = errno;
    if (socket >= 0)
        close(socket);
}

static bool has_failed(const struct tcp_candidate *candidate)
{
    return candidate->error || candidate->fault;
}

static void dial_further_rails(struct tcp *tcp, struct tcp_dial *dial)
{
    size_t per_interface[TCP_MAX_PORTS] = {0};
    struct tcp_candidate *end = dial->candidates + dial->count;
    dial->has_dialled_rest = true;
    for (const struct tcp_candidate *candidate = dial->candidates; candidate < end; candidate++)
        per_interface[candidate->port.interface] += has_failed(candidate) ? 0 : candidate->dialled;
    for (struct tcp_candidate *candidate = dial->candidates; candidate < end; candidate++)
        while ((candidate->is_direct || candidate->dialled) && !has_failed(candidate) &&
               per_interface[candidate->port.interface] < tcp->settings.links) {
            start_connecting(tcp, dial, candidate);
            per_interface[candidate->port.interface] += !has_failed(candidate);
        }
}

/* A peer with too many unauthenticated connections closes the oldest, which may have been ours. */
static void retry_hang_ups(struct tcp *tcp, struct tcp_dial *dial)
{
    enum { MOST_HANG_UPS = 3 };
    for (struct tcp_candidate *candidate = dial->candidates;
         candidate < dial->candidates + dial->next; candidate++)
        if (candidate->error == ECONNRESET && ++candidate->hang_ups < MOST_HANG_UPS)
            start_connecting(tcp, dial, candidate);
        else if (candidate->error == ECONNRESET)
            *candidate = (struct tcp_candidate){.port = candidate->port,
                                                .fault = "it hung up; see its output"};
}

/* Returns when the next candidate is due. */
static uint64_t dial_those_due(struct tcp *tcp, struct tcp_dial *dial, uint64_t now)
{
    retry_hang_ups(tcp, dial);
    while (dial->next < dial->count && (!dial->pending || now >= dial->next_at)) {
        struct tcp_candidate *candidate = &dial->candidates[dial->next++];
        if (!has_failed(candidate))
            start_connecting(tcp, dial, candidate);
        dial->next_at = now + STAGGER;
    }
    return dial->next < dial->count ? dial->next_at : UINT64_MAX;
}

/* ---- Ending ---- */

static const char *outcome_of(const struct tcp_candidate *candidate)
{
    if (candidate->fault)
        return candidate->fault;
    if (candidate->error == ETIMEDOUT)
        return "no answer within btl_base_timeout";
    return candidate->error ? strerror(candidate->error) : "it chose another, which failed";
}

static void describe(const struct tcp_dial *dial, char *text, size_t room)
{
    for (size_t i = 0; i < dial->count; i++) {
        if (dial->candidates[i].error == EMFILE) {
            snprintf(text, room, "tcp cannot connect: %s", sockets_explain(EMFILE).text);
            return;
        }
    }
    snprintf(text, room, "tcp cannot connect; check firewalls and btl_tcp_if_include. Tried%s",
             dial->count ? "" : " nothing, as it has no address of our version of IP");
    for (size_t i = 0; i < dial->count; i++) {
        const struct tcp_candidate *candidate = &dial->candidates[i];
        size_t used = strlen(text);
        snprintf(text + used, room - used, "%s %s (%s)", i ? "," : "",
                 tcp_port_name(&candidate->port).text, outcome_of(candidate));
    }
}

/* Unless the dial was only a check, a first rail that is still unconnected has failed. Others may
 * work, if its link failed during the handshake. */
static uint64_t end_dial(struct tcp *tcp, struct tcp_dial *dial)
{
    struct tcp_peer *peer = tcp->peers.by_process[dial->process];
    if (dial->check.is_wanted) {
        peer->is_being_checked = false;
    } else if (peer->first.state == TCP_UNCONNECTED) {
        char text[STATUS_TEXT_MAX];
        describe(dial, text, sizeof text);
        tcp_fail_rail(&peer->first, "%s", text);
    }
    list_remove(&dial->link);
    free(dial);
    return UINT64_MAX;
}

/* ---- Liveness checks ---- */

/* The time between a check's connections. An answer that takes longer counts as late. */
static uint64_t check_interval(const struct tcp *tcp)
{
    return check_duration(tcp) / (ANSWERS_PER_CHECK - 1);
}

void tcp_dial_note_answer(const struct tcp *tcp, const struct tcp_handshake *handshake)
{
    struct tcp_check *check = &handshake->dial->check;
    if (clock_nanoseconds() - handshake->began > check_interval(tcp))
        check->prompt_answers = 0;
    else if (!check->answerer)
        check->prompt_answers++;
    check->answerer = handshake->candidate;
}

/* After an answer, only that address is dialled. */
static uint64_t advance_check(struct tcp *tcp, struct tcp_dial *dial, uint64_t now)
{
    if (dial->check.answerer) {
        tcp_handshakes_cancel(tcp, dial);
        dial->candidates[0] = (struct tcp_candidate){.port = dial->check.answerer->port};
        dial->check.answerer = NULL;
        dial->count = 1;
        dial->next = 0;
        dial->next_at = now + check_interval(tcp);
    }
    if (dial->check.prompt_answers == ANSWERS_PER_CHECK)
        return end_dial(tcp, dial);
    if (dial->next == 0 && now < dial->next_at)
        return dial->next_at;
    uint64_t next = dial_those_due(tcp, dial, now);
    return dial->pending ? next : end_dial(tcp, dial);
}

/* ---- Rails ---- */

uint64_t tcp_dial_advance(struct tcp *tcp, struct tcp_dial *dial, uint64_t now)
{
    if (dial->check.is_wanted)
        return advance_check(tcp, dial, now);
    const struct tcp_peer *peer = tcp->peers.by_process[dial->process];
    bool reached = peer->contact.reached;
    if (reached && !dial->has_dialled_rest)
        dial_further_rails(tcp, dial);
    uint64_t next = reached ? UINT64_MAX : dial_those_due(tcp, dial, now);
    if (dial->pending)
        return next;
    /* The peer's own dial may still bring the first rail. */
    bool may_come = peer->first.state == TCP_UNCONNECTED && tcp_awaits_verdict(tcp, dial->process);
    return may_come ? UINT64_MAX : end_dial(tcp, dial);
}
