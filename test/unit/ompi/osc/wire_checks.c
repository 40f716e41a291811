/* A mock peer hands the one-sided client packets that break the protocol. The client must reject
 * the peer or tell it of the fault, and change no byte of the window or around it. */
#include "ompi/core/api.h"
#include "ompi/osc/lock.h"
#include "ompi/osc/update.h"
#include "ompi/type/type.h"
#include "test/unit/ompi/osc/mock_peer.h"
#include "test/unit/unit.h"

#include <sanitizer/asan_interface.h>

enum { BYTES = 8192, GUARD = 256, FILLER = 0x5a, OPERAND = 1 };

static const char MALFORMED[] = "a malformed one-sided operation", CUT_SHORT[] = "cut short",
                  BAD_DATATYPE[] = "a malformed datatype", UNASKED[] = "nothing has asked for",
                  UNAWAITED[] = "no one-sided operation waits for";

static _Alignas(CACHE_LINE) char arena[GUARD + BYTES + GUARD];
static char *const memory = arena + GUARD;
static MPI_Win win;
static uint32_t context;
static uint64_t origin; /* the offset of the window's first byte */

/* ---- A trial: a new window and a new peer ---- */

static void begin_trial(bool is_dynamic)
{
    memset(arena, FILLER, sizeof arena);
    ASAN_POISON_MEMORY_REGION(arena, GUARD); /* so that a read is caught too */
    ASAN_POISON_MEMORY_REGION(memory + BYTES, GUARD);
    if (is_dynamic) {
        assert_int_equal(api_win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win), MPI_SUCCESS);
        assert_int_equal(api_win_attach(win, memory, BYTES), MPI_SUCCESS);
    } else {
        assert_int_equal(api_win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_SELF, &win),
                         MPI_SUCCESS);
    }
    origin = is_dynamic ? (uintptr_t)memory : 0;
    context = ((struct osc_window *)win)->entry.key;
    assert_int_equal(api_win_lock_all(MPI_MODE_NOCHECK, win), MPI_SUCCESS);
    mock_connect();
}

static bool is_untouched(const char *bytes, size_t count)
{
    return bytes[0] == FILLER && memcmp(bytes, bytes + 1, count - 1) == 0;
}

/* True if the window is as it began. The guards have to be. */
static bool end_trial(void)
{
    mock_disconnect();
    api_win_unlock_all(win);
    assert_int_equal(api_win_free(&win), MPI_SUCCESS);
    mock_forget();
    ASAN_UNPOISON_MEMORY_REGION(arena, sizeof arena);
    assert_true(is_untouched(arena, GUARD) && is_untouched(memory + BYTES, GUARD));
    return is_untouched(memory, BYTES);
}

/* ---- Packets of one record ---- */

/* The context and the offset count from those of the trial's window. */
struct sample {
    struct osc_record record;
    struct osc_extent extent; /* it is sent if it has bytes */
    size_t missing;           /* at the end of the packet */
    struct osc_packet head;
};

static void deliver(struct sample sample)
{
    static struct mock_packet packet;
    sample.head.kind = WIRE_OWNERS;
    sample.record.context += context;
    sample.record.offset += origin;
    sample.record.flags |= sample.extent.bytes ? OSC_EXTENDED : 0;
    memset(packet.data, OPERAND, sizeof packet.data);
    char *end = mempcpy(packet.data, &sample.head, sizeof sample.head);
    end = mempcpy(end, &sample.record, sizeof sample.record);
    if (sample.record.flags & OSC_EXTENDED)
        memcpy(end, &sample.extent, sizeof sample.extent);
    size_t bytes = sizeof sample.head + osc_record_bytes(&sample.record);
    mock_deliver(packet.data, size_min(bytes, sizeof packet.data) - sample.missing);
}

static void deliver_head(uint8_t flags, uint32_t number)
{
    mock_deliver(&(struct osc_packet){WIRE_OWNERS, flags, .number = number},
                 sizeof(struct osc_packet));
}

static struct sample record_of(enum osc_record_kind kind, uint8_t op)
{
    return (struct sample){.record = {kind, .op = op}};
}

static struct sample access_of(enum osc_record_kind kind, uint64_t offset, uint32_t length,
                               uint32_t payload)
{
    return (struct sample){
        .record = {kind, .offset = offset, .length = length, .payload = payload}};
}

static struct sample put(uint64_t offset, uint32_t length)
{
    return access_of(OSC_PUT, offset, length, length);
}

/* MPI_OP_NULL stands for compare-and-swap. */
static struct sample update(MPI_Op op, MPI_Datatype type, uint32_t length, uint32_t payload)
{
    struct sample sample = access_of(OSC_UPDATE, 0, length, payload);
    sample.record.op = (uint8_t)((uintptr_t)op - (uintptr_t)MPI_OP_NULL);
    sample.record.type = (uint8_t)((uintptr_t)type - TYPE_PREDEFINED_FIRST);
    return sample;
}

static struct sample at(uint64_t offset, struct sample sample)
{
    sample.record.offset = offset;
    return sample;
}

static struct sample flagged(uint8_t flags, struct sample sample)
{
    sample.record.flags = flags;
    return sample;
}

static struct sample lacking(size_t bytes, struct sample sample)
{
    sample.missing = bytes;
    return sample;
}

#define EXTENDED(sample, ...) extended(sample, (struct osc_extent){__VA_ARGS__})

static struct sample extended(struct sample sample, struct osc_extent extent)
{
    sample.extent = extent;
    return sample;
}

/* ---- Verdicts ---- */

static void end_rejected(const char *reason, size_t number)
{
    if (!mock_failure() || !strstr(mock_failure(), reason))
        fail_msg("packet %zu gave \"%s\", not \"%s\"", number,
                 mock_failure() ? mock_failure() : "no failure", reason);
    if (!end_trial())
        fail_msg("packet %zu has changed the window", number);
}

static void check_rejected(const struct sample samples[], size_t count, const char *reason)
{
    for (size_t i = 0; i < 2 * count; i++) {
        begin_trial(i % 2);
        deliver(samples[i / 2]);
        end_rejected(reason, i / 2);
    }
}

/* ---- Cases ---- */

static void sound_packets_are_served(void **state)
{
    (void)state;
    const struct sample samples[] = {
        put(0, 8),
        put(BYTES - 3, 3),
        EXTENDED(put(0, 8), .position = BYTES - 8, .bytes = BYTES),
        EXTENDED(put(0, 16), .bytes = 16, .size = 8, .span = 8, .extent = BYTES - 8),
        update(MPI_SUM, MPI_LONG, 16, 16),
    };
    for (size_t i = 0; i < 2 * LENGTH_OF(samples); i++) {
        begin_trial(i % 2);
        deliver(samples[i / 2]);
        assert_null(mock_failure());
        assert_int_equal(mock_outbox.count, 0);
        assert_false(end_trial());
    }
}

static void a_packet_that_is_cut_short_is_rejected(void **state)
{
    (void)state;
    const struct sample samples[] = {
        lacking(1, put(0, 8)),  lacking(1, put(0, 3)),
        lacking(8, put(0, 8)),  lacking(9, put(0, 8)),
        lacking(31, put(0, 8)), lacking(8, EXTENDED(access_of(OSC_GET, 0, 0, 0), .bytes = 8)),
        put(0, BYTES),          put(0, UINT32_MAX),
    };
    check_rejected(samples, LENGTH_OF(samples), CUT_SHORT);
}

static void a_record_for_an_unknown_window_is_rejected(void **state)
{
    (void)state;
    struct sample samples[] = {put(0, 8), access_of(OSC_GET, 0, 8, 0),
                               record_of(OSC_LOCK, OSC_SHARED), record_of(OSC_COMPLETE, 0),
                               record_of(OSC_FAULT, 0)};
    for (size_t i = 0; i < LENGTH_OF(samples); i++)
        samples[i].record.context = 1000;
    check_rejected(samples, LENGTH_OF(samples), "for no window");
}

static void lengths_and_payloads_must_agree(void **state)
{
    (void)state;
    const struct sample samples[] = {
        put(0, 0),
        access_of(OSC_PUT, 0, 16, 8),
        access_of(OSC_PUT, 0, 8, 16),
        access_of(OSC_GET, 0, 8, 8),
        access_of(OSC_GET, 0, OSC_LONGEST + 1, 0),
        flagged(OSC_CONTINUES, access_of(OSC_GET, 0, 8, 0)),
        update(MPI_SUM, MPI_LONG, 16, 8),
        update(MPI_SUM, MPI_LONG, 12, 12),
        update(MPI_NO_OP, MPI_LONG, 8, 8),
        update(MPI_OP_NULL, MPI_LONG, 8, 8),
        update(MPI_OP_NULL, MPI_LONG, 16, 32),
        EXTENDED(update(MPI_SUM, MPI_LONG, 8, 8), .position = 4, .bytes = 16),
        EXTENDED(flagged(OSC_FETCHES, update(MPI_SUM, MPI_LONG, 0, 0)), .bytes = 8),
        EXTENDED(put(0, 16), .bytes = 8),
        EXTENDED(put(0, 8), .position = 9, .bytes = 16),
        EXTENDED(put(0, 8), .position = UINT64_MAX - 3, .bytes = 16),
        EXTENDED(put(0, 8), .bytes = UINT64_MAX),
    };
    check_rejected(samples, LENGTH_OF(samples), MALFORMED);
}

static void kinds_types_operations_and_layouts_are_checked(void **state)
{
    (void)state;
    const struct sample samples[] = {
        record_of(OSC_RECORD_KINDS, 0),
        record_of(UINT8_MAX, 0),
        update(MPI_SUM, MPI_DATATYPE_NULL, 8, 8),
        update(MPI_BAND, MPI_DOUBLE, 8, 8),
        update(MPI_MAXLOC, MPI_LONG, 8, 8),
        update(MPI_OP_NULL, MPI_DOUBLE, 8, 16),
        update(address_add(MPI_OP_NULL, UINT8_MAX), MPI_LONG, 8, 8),
        EXTENDED(put(0, 8), .bytes = 8, .size = 8, .span = 16, .extent = 16),
        EXTENDED(put(0, 8), .bytes = 8, .size = 8, .span = 8, .extent = 8, .slot = 1),
        EXTENDED(put(0, 8), .bytes = 8, .size = 8, .span = 8, .extent = 8, .slot = UINT64_MAX),
        EXTENDED(put(0, 24), .bytes = 24, .size = 8, .span = 8, .extent = INT64_MAX),
        record_of(OSC_KEY_WANTED, 2),
        record_of(OSC_KEY, 0),
    };
    check_rejected(samples, LENGTH_OF(samples), MALFORMED);
}

static void a_description_of_a_layout_is_checked(void **state)
{
    (void)state;
    const struct sample part = access_of(OSC_LAYOUT, 0, 64, 64);
    const struct sample samples[] = {
        part,
        EXTENDED(part, .bytes = 64),
        EXTENDED(part, .bytes = 64, .slot = 65),
        EXTENDED(part, .bytes = 8, .slot = 1),
        EXTENDED(part, .position = 8, .bytes = 128, .slot = 1),
        EXTENDED(part, .bytes = 64, .size = 8, .span = 16, .extent = 16, .slot = 1),
    };
    check_rejected(samples, LENGTH_OF(samples), BAD_DATATYPE);
    check_rejected((struct sample[]){EXTENDED(part, .bytes = UINT64_MAX, .slot = 1)}, 1,
                   "out of memory for a datatype");
}

static void a_range_outside_the_window_is_a_fault_of_that_operation_only(void **state)
{
    (void)state;
    const struct sample samples[] = {
        put(BYTES - 7, 8),
        put(BYTES, 1),
        put(UINT64_MAX, 8),
        put(UINT64_C(1) << 63, 8),
        access_of(OSC_GET, BYTES - 7, 8, 0),
        EXTENDED(access_of(OSC_GET, 0, 0, 0), .bytes = BYTES + 1),
        at(BYTES - 8, update(MPI_SUM, MPI_LONG, 16, 16)),
        at(BYTES, flagged(OSC_FETCHES, update(MPI_OP_NULL, MPI_LONG, 8, 16))),
        EXTENDED(put(0, 8), .bytes = BYTES + 8),
        EXTENDED(flagged(OSC_CONTINUES, put(0, 8)), .position = BYTES, .bytes = BYTES + 8),
        EXTENDED(put(0, 16), .bytes = 16, .size = 8, .span = 8, .extent = BYTES - 7),
        EXTENDED(put(0, 16), .bytes = 16, .size = 8, .span = 8, .extent = -8),
        EXTENDED(put(0, 8), .bytes = 8, .size = 8, .span = 8, .offset = -1, .extent = 8),
    };
    for (size_t i = 0; i < 2 * LENGTH_OF(samples); i++) {
        const struct osc_record *sent = &samples[i / 2].record;
        begin_trial(i % 2);
        deliver(samples[i / 2]);
        const struct osc_record *fault = mock_find_record(OSC_FAULT);
        const struct osc_record *answer = mock_find_record(OSC_ANSWER);
        if (mock_failure() || !fault || fault->offset != MPI_ERR_RMA_RANGE)
            fail_msg("packet %zu gave no fault of its range", i / 2);
        assert_int_equal(answer != NULL, sent->kind == OSC_GET || sent->flags & OSC_FETCHES);
        assert_true(!answer || (answer->flags & OSC_VOID && !answer->payload));

        mock_outbox.count = 0;
        deliver(access_of(OSC_GET, 0, 8, 0));
        assert_true(is_untouched(osc_payload_of(mock_find_record(OSC_ANSWER)), 8));
        assert_true(end_trial());
    }
}

static void the_rest_of_a_refused_operation_is_dropped(void **state)
{
    (void)state;
    begin_trial(true);
    deliver(EXTENDED(put(0, 8), .bytes = BYTES + 8));
    deliver(EXTENDED(flagged(OSC_CONTINUES, put(0, 8)), .position = 8, .bytes = BYTES + 8));
    assert_null(mock_failure());
    assert_true(end_trial());
}

static void locks_must_come_in_their_order(void **state)
{
    (void)state;
    const struct sample samples[] = {record_of(OSC_UNLOCK, 0), record_of(OSC_GRANT, 0),
                                     record_of(OSC_LOCK, OSC_UNLOCKED),
                                     record_of(OSC_LOCK, OSC_SHARED_BY_ALL + 1)};
    check_rejected(samples, LENGTH_OF(samples), MALFORMED);
    for (int unlocks = 0; unlocks <= 2; unlocks += 2) {
        begin_trial(false);
        deliver(record_of(OSC_LOCK, OSC_SHARED));
        assert_non_null(mock_find_record(OSC_GRANT));
        for (int i = 0; i < unlocks; i++)
            deliver(record_of(OSC_UNLOCK, 0));
        if (!unlocks)
            deliver(record_of(OSC_LOCK, OSC_SHARED));
        end_rejected(MALFORMED, (size_t)unlocks);
    }
}

static void a_head_must_answer_something(void **state)
{
    (void)state;
    const uint8_t flags[] = {OSC_ACKS, OSC_RETURNED, OSC_OFFERED};
    for (size_t i = 0; i < LENGTH_OF(flags); i++) {
        begin_trial(false);
        deliver_head(flags[i], 1);
        end_rejected(flags[i] == OSC_OFFERED ? "an offer that it could not recall" : UNASKED, i);
    }
}

/* The buffer of the get is the end of the window, so the guard is behind it. */
static void an_answer_must_fit_the_oldest_get(void **state)
{
    (void)state;
    const struct sample samples[] = {access_of(OSC_ANSWER, 0, 9, 9), access_of(OSC_ANSWER, 0, 8, 0),
                                     flagged(OSC_VOID, access_of(OSC_ANSWER, 0, 9, 0))};
    check_rejected((struct sample[]){access_of(OSC_ANSWER, 0, 8, 8)}, 1, UNAWAITED);
    for (size_t i = 0; i < LENGTH_OF(samples); i++) {
        begin_trial(false);
        mock_stand_in(win);
        assert_int_equal(api_get(memory + BYTES - 8, 8, MPI_BYTE, 0, 0, 8, MPI_BYTE, win),
                         MPI_SUCCESS);
        mock_push();
        deliver(samples[i]);
        end_rejected(UNAWAITED, i);
    }
}

/* The flush would return, and the answer then be written into a buffer that is the program's. */
static void an_ack_must_not_overtake_an_answer(void **state)
{
    (void)state;
    begin_trial(false);
    mock_stand_in(win);
    assert_int_equal(api_get(memory, 8, MPI_BYTE, 0, 0, 8, MPI_BYTE, win), MPI_SUCCESS);
    osc_ask_for_ack(osc_find_target((struct osc_window *)win, 0)->channel);
    deliver_head(OSC_ACKS, 1);
    end_rejected(UNASKED, 0);
}

static void every_pair_of_type_and_operation_that_is_accepted_stays_in_its_range(void **state)
{
    (void)state;
    struct osc_update bound;
    begin_trial(false);
    for (unsigned pair = 0; pair < 1 << 16; pair++) {
        if (!osc_rebind_update(&bound, (uint8_t)pair, (uint8_t)(pair >> 8)))
            continue;
        assert_in_range(bound.width, 1, GUARD);
        struct sample sample = access_of(OSC_UPDATE, BYTES - bound.width, bound.width,
                                         (uint32_t)osc_operand_bytes(&bound, bound.width));
        sample.record.op = (uint8_t)pair;
        sample.record.type = (uint8_t)(pair >> 8);
        for (int shift = 0; shift < 2; shift++) { /* aligned, and not */
            mock_outbox.count = 0;
            deliver(at(sample.record.offset - (uint64_t)shift, flagged(OSC_FETCHES, sample)));
            assert_non_null(mock_find_record(OSC_ANSWER));
        }
    }
    end_trial();
}

/* ---- Mutations of real packets ---- */

/* Leaves the packets of one operation in the outbox. */
static void operate(uint64_t *seed, MPI_Datatype scattered)
{
    static int terms[BYTES / sizeof(int)], results[BYTES / sizeof(int)];
    const bool is_scattered = draw(seed, 2);
    const int items = 1 + (int)draw(seed, draw(seed, 2) ? 4 : 200), ints = 6 * items;
    const int count = is_scattered ? items : ints;
    MPI_Datatype type = is_scattered ? scattered : MPI_INT;
    const MPI_Aint start = (MPI_Aint)origin + 4L * draw(seed, 32);
    const uint32_t call = draw(seed, 5);
    memset(terms, OPERAND, sizeof terms);
    mock_stand_in(win);
    assert_int_equal(
        call == 0   ? api_put(terms, ints, MPI_INT, 0, start, count, type, win)
        : call == 1 ? api_get(results, ints, MPI_INT, 0, start, count, type, win)
        : call == 2 ? api_accumulate(terms, ints, MPI_INT, 0, start, count, type, MPI_BXOR, win)
        : call == 3 ? api_compare_and_swap(terms, terms, results, MPI_INT, 0, start, win)
                    : api_get_accumulate(terms, ints, MPI_INT, results, ints, MPI_INT, 0, start,
                                         count, type, MPI_MAX, win),
        MPI_SUCCESS);
    mock_push();
}

static void mutate(uint64_t *seed, struct mock_packet *packet)
{
    static const uint64_t edges[] = {0, 1, 8, BYTES, UINT32_MAX, INT64_MAX, UINT64_C(1) << 63};
    const uint32_t near = (uint32_t)size_min(packet->bytes, draw(seed, 2) ? 88 : 256);
    const size_t word = 8UL * draw(seed, near / 8);
    uint64_t value;
    memcpy(&value, packet->data + word, sizeof value);
    switch (draw(seed, 5)) {
    case 0:
        value ^= UINT64_C(1) << draw(seed, 64);
        break;
    case 1:
        value += (uint64_t)draw(seed, 17) - 8;
        break;
    case 2:
        value = edges[draw(seed, LENGTH_OF(edges))] - draw(seed, 10);
        break;
    case 3:
        value ^= (uint64_t)draw(seed, 16) << 8 * draw(seed, 4);
        break;
    default:
        packet->bytes -= draw(seed, (uint32_t)(packet->bytes - sizeof(struct osc_packet) + 1));
    }
    memcpy(packet->data + word, &value, sizeof value);
}

/* The client is its own peer: what it sends comes back to it, and so do its replies to that. */
static void mutated_packets_stay_within_the_window(void **state)
{
    (void)state;
    const char *chosen = getenv("TERN_TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 0) : 1;
    const int trials = getenv("TERN_TEST_FULL") ? 200000 : 4000;
    int rejected = 0, changed = 0;
    MPI_Datatype scattered = MPI_DATATYPE_NULL;
    print_message("the seed is %llu\n", (unsigned long long)seed);
    PMPI_Type_indexed(3, (int[]){1, 3, 2}, (int[]){0, 2, 7}, MPI_INT, &scattered);
    api_type_commit(&scattered);
    for (int trial = 0; trial < trials; trial++) {
        begin_trial(draw(&seed, 2));
        operate(&seed, scattered);
        for (size_t i = 0; i < mock_outbox.count && !mock_failure(); i++) {
            struct mock_packet packet = mock_outbox.packets[i];
            while (draw(&seed, 5) < 2)
                mutate(&seed, &packet);
            mock_deliver(packet.data, packet.bytes);
        }
        rejected += mock_failure() != NULL;
        changed += !end_trial();
    }
    api_type_free(&scattered);
    assert_in_range(rejected, trials / 10, trials - trials / 10);
    assert_in_range(changed, trials / 10, trials - trials / 10);
}

/* A mutated packet may announce a description of gigabytes, whose shadow takes seconds to write. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "max_allocation_size_mb=16";
}

static int start_mpi(void **state)
{
    (void)state;
    setenv("TERN_MCA_mpi_background_progress", "false", 1);
    return api_init(NULL, NULL);
}

static int end_mpi(void **state)
{
    (void)state;
    return api_finalize();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_packets_are_served),
        cmocka_unit_test(a_packet_that_is_cut_short_is_rejected),
        cmocka_unit_test(a_record_for_an_unknown_window_is_rejected),
        cmocka_unit_test(lengths_and_payloads_must_agree),
        cmocka_unit_test(kinds_types_operations_and_layouts_are_checked),
        cmocka_unit_test(a_description_of_a_layout_is_checked),
        cmocka_unit_test(a_range_outside_the_window_is_a_fault_of_that_operation_only),
        cmocka_unit_test(the_rest_of_a_refused_operation_is_dropped),
        cmocka_unit_test(locks_must_come_in_their_order),
        cmocka_unit_test(a_head_must_answer_something),
        cmocka_unit_test(an_answer_must_fit_the_oldest_get),
        cmocka_unit_test(every_pair_of_type_and_operation_that_is_accepted_stays_in_its_range),
        cmocka_unit_test(mutated_packets_stay_within_the_window),
        cmocka_unit_test(an_ack_must_not_overtake_an_answer),
    };
    return cmocka_run_group_tests(tests, start_mpi, end_mpi);
}
