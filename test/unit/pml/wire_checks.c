/* Packets that break the protocol are handed straight to an engine that has a send and a receive
 * under way. Each must fail the peer and those operations, and touch no other memory. */
#include "bml/rdma.h"
#include "bml/suspects.h"
#include "opal/job/job.h"
#include "pml/base/engine.h"
#include "pml/base/wire.h"
#include "pml/pml.h"
#include "test/unit/unit.h"

enum { BYTES = 1000, GUARD = 64 };
static const uint64_t FIRST_ID = UINT64_C(1) << 32; /* the first that a table of ids gives out */

struct packet {
    size_t bytes;
    union {
        struct wire_long_match envelope;
        struct wire_range range;
        struct wire_notice notice;
        struct suspect_packet suspect;
        struct {
            struct wire_cts cts;
            struct btl_segment segment;
        } cts;
        char padding[200];
    } is;
};

static bool process_of(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group;
    *process = 0;
    return source == 0;
}
static const struct pml_group alone = {.process_of = process_of};

static void deliver(struct pml *engine, const struct packet *packet)
{
    /* An exact copy, so that a sanitizer sees any read past its end. */
    void *copy = memcpy(malloc(packet->bytes), &packet->is, packet->bytes);
    assert_int_not_equal(engine->bml.host.deliver(&engine->bml.host, 0, copy, packet->bytes),
                         BTL_REFUSED);
    free(copy);
}

static bool breaks_the_peer(const struct packet *packet)
{
    struct job *job = NULL;
    struct pml *engine = NULL;
    struct pml_request send, receive;
    char out[BYTES], in[GUARD + BYTES + GUARD] = {0};
    struct dt_buffer from = dt_contiguous(memset(out, 1, BYTES), BYTES);
    struct dt_buffer to = dt_contiguous(in + GUARD, BYTES);
    setenv("TERN_MCA_pml_ob1_protocol", "copy", 1);
    assert_int_equal(job_join(&job), TERN_OK);
    assert_int_equal(pml_open(&job->exchange, false, &engine), TERN_OK);

    pml_send(engine, &send, 0, (struct pml_envelope){0}, &from, PML_STANDARD);
    assert_int_equal(
        pml_probe(engine, &alone, (struct pml_envelope){0}, true, &(struct pml_result){0}, NULL),
        TERN_OK);
    pml_receive(engine, &receive, &alone, (struct pml_envelope){0}, &to);
    deliver(engine, packet);
    pml_wait(engine, &send);
    pml_wait(engine, &receive);

    assert_int_equal(send.result.status, receive.result.status);
    for (size_t i = 0; i < GUARD; i++)
        assert_int_equal(in[i] | in[GUARD + BYTES + i], 0);
    pml_close(engine);
    job_leave(job);
    return send.result.status == TERN_UNREACHABLE;
}

static struct packet range(enum wire_kind kind, size_t packet_bytes, uint64_t id, uint64_t offset,
                           uint64_t bytes)
{
    return (struct packet){packet_bytes,
                           .is.cts.cts = {{{kind, 0, 0}, 0, id, offset, bytes}, .send_id = id}};
}

static struct packet envelope(enum wire_kind kind, size_t packet_bytes, uint8_t flags,
                              uint64_t bytes)
{
    return (struct packet){packet_bytes, .is.envelope = {{{kind, flags, 0}, 7, 0, 0}, bytes, 0}};
}

static void a_sound_packet_breaks_nothing(void **state)
{
    (void)state;
    struct packet packet = envelope(WIRE_EAGER_FIRST, 40, 0, 8);
    assert_false(breaks_the_peer(&packet));
}

static struct packet with_mapped_key(struct packet packet)
{
    packet.is.range.head.key_bytes = BML_MAPPED_KEY;
    return packet;
}

static void a_prefix_that_no_receive_takes_is_dropped(void **state)
{
    (void)state;
    struct packet packet = range(WIRE_PREFIX, 64, FIRST_ID, BYTES, 8);
    packet.is.padding[WIRE_DATA_AT] = 1;
    assert_false(breaks_the_peer(&packet));
}

static void every_length_offset_and_id_is_checked(void **state)
{
    (void)state;
    struct packet shared = range(WIRE_CTS_SHARED, 56, FIRST_ID, 0, BYTES);
    struct packet long_key = range(WIRE_CTS, 72, FIRST_ID, 0, BYTES);
    struct packet long_iovec = long_key;
    long_key.is.range.head.key_bytes = 1000;
    long_iovec.is.cts.segment.bytes = BYTES + 1;
    const struct packet packets[] = {
        envelope(WIRE_EAGER, 1, 0, 0),
        envelope(WIRE_EAGER, 15, 0, 0),
        envelope(WIRE_WAKE + 1, 100, 0, 0),
        envelope(UINT8_MAX, 100, 0, 0),
        envelope(WIRE_EAGER_FIRST, 41, 0, 8),
        envelope(WIRE_EAGER_FIRST, 40, WIRE_PADDED, 8),
        envelope(WIRE_EAGER_FIRST, 32, 0, UINT64_MAX),
        envelope(WIRE_RTS, 40, 0, BYTES),
        envelope(WIRE_RTS, 48, 0, BYTES),
        envelope(WIRE_CHUNK_RTS, 32, 0, BYTES),
        range(WIRE_CTS_CHUNK_READ, 56, FIRST_ID, 1, BYTES),
        range(WIRE_CTS_CHUNK_WRITE, 56, FIRST_ID, 0, BYTES),
        range(WIRE_CHUNK_READY, 56, FIRST_ID, 0, BYTES),
        range(WIRE_CHUNK_READ, 16, FIRST_ID, 0, 0),
        range(WIRE_CHUNK_REFUSED, 16, FIRST_ID, 0, 0),
        range(WIRE_CHUNK_WRITTEN, 16, FIRST_ID, 0, 0),
        range(WIRE_FAULT, 40, FIRST_ID, 0, BYTES + 1),
        range(WIRE_FAULT, 40, FIRST_ID + 1, 0, BYTES),
        range(WIRE_EAGER_MORE, 64, 0, 0, 0),
        range(WIRE_FRAGMENT, 64, FIRST_ID + 1, 0, 8),
        range(WIRE_FRAGMENT, 64, FIRST_ID, 0, 9),
        range(WIRE_FRAGMENT, 64, FIRST_ID, BYTES - 7, 8),
        range(WIRE_FRAGMENT, 64, FIRST_ID, UINT64_MAX - 3, 8),
        range(WIRE_PUT_DONE, 32, FIRST_ID, 0, BYTES + 1),
        range(WIRE_CTS, 56, 2 * FIRST_ID, 0, BYTES),
        range(WIRE_CTS, 56, FIRST_ID, 1, BYTES),
        range(WIRE_CTS, 56, FIRST_ID, 8, UINT64_MAX),
        shared,
        long_key,
        long_iovec,
        {24, .is.notice = {.head.kind = WIRE_FIN, .send_id = FIRST_ID + 1}},
        {24, .is.notice = {.head.kind = WIRE_ACK, .send_id = FIRST_ID}},
        range(WIRE_CTS_CHUNK, 56, FIRST_ID, 1, BYTES),
        envelope(WIRE_RTS, 32, 0, UINT64_MAX),
        {24, .is.notice = {.head.kind = WIRE_CANCELLED, .cancel_id = 1}},
        {24, .is.notice = {.head.kind = WIRE_CANCEL_GRANTED, .send_id = FIRST_ID}},
        {7, .is.suspect = {.kind = BML_SUSPECT_KIND}},
        {8, .is.suspect = {.kind = BML_SUSPECT_KIND, .rank = 1}},
        envelope(WIRE_FAREWELL, 3, 0, 0),
        envelope(WIRE_WAKE, 3, 0, 0),
        envelope(WIRE_FAILURE, 31, 0, 0),
        envelope(WIRE_EAGER, WIRE_DATA_AT - 1, WIRE_PADDED, 0),
        envelope(WIRE_BUFFERED_RTS, 39, 0, 10000),
        {40,
         .is.envelope = {{{WIRE_BUFFERED_RTS, 0, 0}, 7, 0, 0}, 10000, 1}}, /* self maps nothing */
        range(WIRE_PREFIX, WIRE_DATA_AT - 1, 0, 0, 0),
        with_mapped_key(envelope(WIRE_RTS, 39, 0, BYTES)),
        with_mapped_key(range(WIRE_CTS, 63, FIRST_ID, 0, BYTES)),
    };
    for (size_t i = 0; i < LENGTH_OF(packets); i++)
        if (!breaks_the_peer(&packets[i]))
            fail_msg("packet %zu was accepted", i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sound_packet_breaks_nothing),
                                       cmocka_unit_test(a_prefix_that_no_receive_takes_is_dropped),
                                       cmocka_unit_test(every_length_offset_and_id_is_checked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
