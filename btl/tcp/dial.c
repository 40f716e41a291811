/* Finding the addresses that really reach a peer. They are dialled likeliest first, each a moment
 * after the last or as soon as that fails, so a dead one costs little. Once there is a rail, every
 * other address on a network that the two hosts share is dialled too. */
#include "btl/tcp/tcp.h"
#include "opal/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGGER = 25 * MILLISECOND };

/* The least merits of an address that this host does not have, and of one on our networks. */
enum { FOREIGN = 2, DIRECT = 3 };

static struct tcp_candidate assess(const struct tcp_ports *ports, const struct tcp_port *port,
                                   bool is_local)
{
    struct tcp_candidate candidate = {.port = *port};
    if (port->is_loopback || tcp_ports_find(ports, port)) {
        candidate.merit = port->is_loopback == is_local;
        return candidate;
    }
    candidate.merit = FOREIGN;
    for (const struct tcp_port *own = ports->address.ports;
         own < ports->address.ports + ports->count; own++)
        if (tcp_same_network(own, port)) {
            candidate.is_direct = true;
            candidate.merit = DIRECT + (uint32_t)size_min(own->speed, port->speed);
        }
    return candidate;
}

struct tcp_dial *tcp_dial_new(const struct tcp *tcp, uint32_t process,
                              const struct tcp_address *address, size_t port_count)
{
    struct tcp_dial *dial = malloc(sizeof *dial + port_count * sizeof *dial->candidates);
    if (!dial)
        return NULL;
    *dial = (struct tcp_dial){.process = process,
                              .knock = address->knock,
                              .answer = address->answer,
                              .deadline = clock_nanoseconds() + tcp->btl.host->timeout};
    bool local = exchange_find_local(tcp->btl.host->exchange, process, &(uint32_t){0});
    for (const struct tcp_port *port = address->ports; port < address->ports + port_count; port++) {
        if (port->side >= TCP_MAX_PORTS || port->ip_version == tcp->settings.disabled_version)
            continue;
        struct tcp_candidate candidate = assess(&tcp->ports, port, local);
        size_t at = dial->count++;
        for (; at > 0 && dial->candidates[at - 1].merit < candidate.merit; at--)
            dial->candidates[at] = dial->candidates[at - 1];
        dial->candidates[at] = candidate;
    }
    /* An address such as docker0's would only show the secret to some process of this host. But if
     * the peer has no others, the launcher may have pretended that there are two hosts. */
    for (size_t i = 1; i < dial->count && dial->candidates[0].merit >= FOREIGN; i++)
        if (dial->candidates[i].merit < FOREIGN)
            dial->candidates[i].fault = "this host has it too";
    return dial;
}

static void call(struct tcp *tcp, struct tcp_dial *dial, struct tcp_candidate *candidate)
{
    union tcp_sockaddr address;
    socklen_t length = tcp_sockaddr_of(&candidate->port, &address);
    int socket = tcp_socket_for(&candidate->port, &tcp->settings);
    candidate->dialled++;
    if (socket >= 0 && (connect(socket, &address.any, length) == 0 || errno == EINPROGRESS)) {
        candidate->error = tcp_handshake_begin(tcp, socket, dial, candidate) ? 0 : ENOMEM;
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

static void widen(struct tcp *tcp, struct tcp_dial *dial)
{
    size_t at_side[TCP_MAX_PORTS] = {0};
    struct tcp_candidate *end = dial->candidates + dial->count;
    dial->widened = true;
    for (const struct tcp_candidate *candidate = dial->candidates; candidate < end; candidate++)
        at_side[candidate->port.side] += has_failed(candidate) ? 0 : candidate->dialled;
    for (struct tcp_candidate *candidate = dial->candidates; candidate < end; candidate++)
        while ((candidate->is_direct || candidate->dialled) && !has_failed(candidate) &&
               at_side[candidate->port.side] < tcp->settings.links) {
            call(tcp, dial, candidate);
            at_side[candidate->port.side] += !has_failed(candidate);
        }
}

/* A peer with too many strangers at its door may have hung up on us among them. */
static void call_again(struct tcp *tcp, struct tcp_dial *dial)
{
    enum { MOST_HANG_UPS = 3 };
    for (struct tcp_candidate *candidate = dial->candidates;
         candidate < dial->candidates + dial->next; candidate++)
        if (candidate->error == ECONNRESET && ++candidate->hang_ups < MOST_HANG_UPS)
            call(tcp, dial, candidate);
        else if (candidate->error == ECONNRESET)
            *candidate = (struct tcp_candidate){.port = candidate->port, .fault = "it hung up"};
}

uint64_t tcp_dial_advance(struct tcp *tcp, struct tcp_dial *dial, uint64_t now)
{
    const struct tcp_contact *contact = tcp->keeper.contacts[dial->process];
    bool reached = contact && contact->reached;
    if (reached && !dial->widened)
        widen(tcp, dial);
    if (!reached && now < dial->deadline) {
        call_again(tcp, dial);
        while (dial->next < dial->count && (!dial->pending || now >= dial->next_at)) {
            struct tcp_candidate *candidate = &dial->candidates[dial->next++];
            if (!has_failed(candidate))
                call(tcp, dial, candidate);
            dial->next_at = now + STAGGER;
        }
    }
    if (dial->pending)
        return !reached && dial->next < dial->count ? dial->next_at : dial->deadline;
    list_remove(&dial->link);
    if (reached)
        free(dial);
    else
        tcp_keeper_report(tcp, &tcp->keeper.failed, &dial->link);
    return UINT64_MAX;
}

void tcp_dial_describe(const struct tcp_dial *dial, char *text, size_t room)
{
    snprintf(text, room, "tcp cannot connect; check firewalls and btl_tcp_if_include. Tried%s",
             dial->count ? "" : " nothing, as it has no address of our version of IP");
    for (size_t i = 0; i < dial->count; i++) {
        const struct tcp_candidate *candidate = &dial->candidates[i];
        size_t used = strlen(text);
        snprintf(text + used, room - used, "%s %s (%s)", i ? "," : "",
                 tcp_port_name(&candidate->port).text,
                 candidate->fault   ? candidate->fault
                 : candidate->error ? strerror(candidate->error)
                                    : "no time was left");
    }
}
