#include "bml/notices.h"

#include "bml/failure.h"
#include "opal/util/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct notice_packet {
    uint8_t kind, topic;
    char text[BTL_PACKET_MIN - 2]; /* to the end of the packet, with no null */
};

static void print(const struct bml *bml, enum notice_topic topic, const char *text)
{
    uint32_t rank = bml->host.exchange->rank;
    if (topic == NOTICE_USES_TCP)
        output_warning(rank,
                       "the job uses tcp in place of RDMA: %s. With --mca btl ^uct,ofi, Tern does "
                       "not try RDMA",
                       text);
    else
        output_warning(rank, "a rail has failed, and the job goes on over the others: %s", text);
}

/* A parent that this rank has had nothing to do with may already have finished MPI_Finalize. */
static void pass_on(struct bml *bml, enum notice_topic topic, const char *text)
{
    uint32_t rank = bml->host.exchange->rank, parent_rank = rank & (rank - 1);
    if (notices_have_had(bml, topic) ||
        (rank && bml->liveness.is_leaving && !bml_is_connected(bml_peer_at(bml, parent_rank))))
        return;
    bml->notices |= 1U << topic;
    struct bml_peer *parent = rank ? bml_connect(bml, parent_rank) : NULL;
    if (!parent || !bml_accepts_work(parent)) {
        print(bml, topic, text);
        return;
    }
    struct notice_packet packet = {BML_NOTICE_KIND, (uint8_t)topic, ""};
    size_t length = strnlen(text, sizeof packet.text);
    memcpy(packet.text, text, length);
    bml_send_control(parent, &packet, offsetof(struct notice_packet, text) + length);
}

void notices_raise(struct bml *bml, enum notice_topic topic, const char *format, ...)
{
    char text[STATUS_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pass_on(bml, topic, text);
}

static enum btl_verdict on_notice(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct notice_packet *notice = packet;
    if (notice->topic >= NOTICE_TOPICS || bytes > sizeof *notice)
        return bml_reject(peer, "a notice of no known form");
    notices_raise(peer->bml, notice->topic, "%.*s",
                  (int)(bytes - offsetof(struct notice_packet, text)), notice->text);
    return BTL_TAKEN;
}

const struct bml_handler notices_handler = {BML_NOTICE_KIND, offsetof(struct notice_packet, text),
                                            on_notice};
