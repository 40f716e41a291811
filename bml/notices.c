#include "bml/notices.h"

#include "bml/failure.h"
#include "bml/modex.h"
#include "bml/process.h"
#include "opal/util/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const uint32_t NOBODY = UINT32_MAX;

struct notice_packet {
    uint8_t kind, topic;
    uint16_t unused;
    uint32_t blamed;                                  /* a rank, or NOBODY */
    char text[BTL_PACKET_MIN - 2 * sizeof(uint32_t)]; /* to the end of the packet, with no null */
};

static void print(const struct bml *bml, enum notice_topic topic, uint32_t blamed, const char *text)
{
    static const char uses_tcp[] = "the job uses tcp in place of RDMA",
                      remedy[] = "With --mca btl ^uct,ofi, Tern does not try RDMA";
    uint32_t rank = bml->host.exchange->rank;
    char excuse[STATUS_TEXT_MAX];
    if (topic == NOTICE_LOST_RAIL)
        output_warning(rank, "a rail has failed, and the job goes on over the others: %s", text);
    else if (blamed == NOBODY)
        output_warning(rank, "%s: %s. %s", uses_tcp, text, remedy);
    else
        output_warning(rank, "%s: for %s, %s. %s", uses_tcp, bml_name_of(bml, blamed).text,
                       modex_find_excuse(&bml->mesh, blamed, excuse)
                           ? excuse
                           : "there is no RDMA device, or another library drives it",
                       remedy);
}

/* A parent that this rank has had nothing to do with may already have finished MPI_Finalize. */
static void pass_on(struct bml *bml, enum notice_topic topic, uint32_t blamed, const char *text)
{
    uint32_t rank = bml->host.exchange->rank, parent_rank = rank & (rank - 1);
    if (notices_have_had(bml, topic) ||
        (rank && bml->liveness.is_leaving && !bml_is_connected(bml_peer_at(bml, parent_rank))))
        return;
    bml->notices |= 1U << topic;
    struct bml_peer *parent = rank ? bml_connect(bml, parent_rank) : NULL;
    if (!parent || !bml_accepts_work(parent)) {
        print(bml, topic, blamed, text);
        return;
    }
    struct notice_packet packet = {BML_NOTICE_KIND, (uint8_t)topic, 0, blamed, ""};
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
    pass_on(bml, topic, NOBODY, text);
}

void notices_blame(struct bml *bml, uint32_t rank)
{
    pass_on(bml, NOTICE_USES_TCP, rank, "");
}

static enum btl_verdict on_notice(struct bml_peer *peer, const void *packet, size_t bytes)
{
    const struct notice_packet *notice = packet;
    if (notice->topic >= NOTICE_TOPICS || bytes > sizeof *notice ||
        (notice->blamed != NOBODY && notice->blamed >= peer->bml->host.exchange->size))
        return bml_reject(peer, "a notice of no known form");
    char text[sizeof notice->text + 1] = "";
    memcpy(text, notice->text, bytes - offsetof(struct notice_packet, text));
    pass_on(peer->bml, notice->topic, notice->blamed, text);
    return BTL_TAKEN;
}

const struct bml_handler notices_handler = {BML_NOTICE_KIND, offsetof(struct notice_packet, text),
                                            on_notice};
