/* Completing, inspecting, restarting and freeing requests. */
#include "test/support/message.h"

#include <pthread.h>

enum { COUNT = 4 };
enum family { WAIT, TEST_CALL, GET_STATUS, FAMILIES };

/* Receives from the other rank, each tagged with its index. */
struct receives {
    int values[COUNT];
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
};

static void post(struct receives *receives)
{
    for (int i = 0; i < COUNT; i++) {
        receives->statuses[i].MPI_ERROR = -1;
        MPI_Irecv(&receives->values[i], 1, MPI_INT, 1 - world_rank, i, WORLD,
                  &receives->requests[i]);
    }
    MPI_Barrier(WORLD);
}

static void feed(int tag, int ints)
{
    const int values[] = {100 + tag, 0};
    MPI_Barrier(WORLD);
    MPI_Send(values, ints, MPI_INT, 1 - world_rank, tag, WORLD);
}

static void check_completed(struct receives *receives, enum family family, int index,
                            const MPI_Status *status)
{
    test_context("family %d, request %d", family, index);
    check_status(status, 1 - world_rank, index, sizeof(int));
    CHECK_EQUAL(receives->values[index], 100 + index);
    CHECK_EQUAL(receives->requests[index] != MPI_REQUEST_NULL, family == GET_STATUS);
    finish(&receives->requests[index]);
}

static bool try_any(enum family family, MPI_Request *requests, int *index, MPI_Status *status)
{
    int done = 1;
    if (family == WAIT)
        MPI_Waitany(COUNT, requests, index, status);
    else if (family == TEST_CALL)
        MPI_Testany(COUNT, requests, index, &done, status);
    else
        MPI_Request_get_status_any(COUNT, requests, index, &done, status);
    return done;
}

static int try_some(enum family family, struct receives *receives, int *count, int *indices)
{
    if (family == GET_STATUS)
        return MPI_Request_get_status_some(COUNT, receives->requests, count, indices,
                                           receives->statuses);
    return (family == WAIT ? MPI_Waitsome : MPI_Testsome)(COUNT, receives->requests, count, indices,
                                                          receives->statuses);
}

static int try_all(enum family family, struct receives *receives, int *done)
{
    *done = 1;
    if (family == WAIT)
        return MPI_Waitall(COUNT, receives->requests, receives->statuses);
    if (family == TEST_CALL)
        return MPI_Testall(COUNT, receives->requests, done, receives->statuses);
    return MPI_Request_get_status_all(COUNT, receives->requests, done, receives->statuses);
}

static void the_any_calls_report_the_one_that_completed(void)
{
    for (enum family family = 0; family < FAMILIES; family++) {
        struct receives receives;
        MPI_Status status;
        int index = 0;
        post(&receives);
        for (int i = COUNT - 1; i >= 0; i--) {
            if (family != WAIT) {
                CHECK_EQUAL(try_any(family, receives.requests, &index, &status), false);
                CHECK_EQUAL(index, MPI_UNDEFINED);
            }
            feed(i, 1);
            while (!try_any(family, receives.requests, &index, &status))
                continue;
            CHECK_EQUAL(index, i);
            check_completed(&receives, family, i, &status);
        }
        CHECK_EQUAL(try_any(family, receives.requests, &index, &status), true);
        CHECK_EQUAL(index, MPI_UNDEFINED);
        check_status(&status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    }
}

static void the_some_calls_report_each_request_once(void)
{
    for (enum family family = 0; family < FAMILIES; family++) {
        struct receives receives;
        int indices[COUNT];
        int count = 0;
        post(&receives);
        for (int parity = 1; parity >= 0; parity--) {
            feed(parity, 1);
            feed(parity + 2, 1);
            for (int left = 2; left > 0; left -= count) {
                try_some(family, &receives, &count, indices);
                CHECK(count >= (family == WAIT) && count <= left, "%d of %d", count, left);
                for (int i = 0; i < count; i++) {
                    CHECK_EQUAL(indices[i] % 2, parity);
                    check_completed(&receives, family, indices[i], &receives.statuses[i]);
                }
            }
        }
        try_some(family, &receives, &count, indices);
        CHECK_EQUAL(count, MPI_UNDEFINED);
    }
}

static void the_all_calls_complete_all_or_nothing(void)
{
    for (enum family family = 0; family < FAMILIES; family++) {
        struct receives receives;
        int done = 0;
        post(&receives);
        for (int i = 0; i < COUNT; i++) {
            if (family != WAIT) {
                try_all(family, &receives, &done);
                CHECK_EQUAL(done, 0);
                CHECK(receives.requests[0] != MPI_REQUEST_NULL, "freed with %d fed", i);
            }
            feed(i, 1);
        }
        while (!done)
            try_all(family, &receives, &done);
        for (int i = 0; i < COUNT; i++)
            check_completed(&receives, family, i, &receives.statuses[i]);
    }
}

static void each_status_carries_its_own_error(void)
{
    enum { TOO_LONG = 2 };
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int call = 0; call < 4; call++) {
        const enum family family = call % 2 ? WAIT : TEST_CALL;
        struct receives receives;
        int indices[COUNT];
        int done = 0;
        test_context("call %d", call);
        post(&receives);
        for (int i = 0; i < COUNT; i++)
            feed(i, i == TOO_LONG ? 2 : 1);
        while (!done)
            try_all(GET_STATUS, &receives, &done);
        CHECK_CLASS(call < 2 ? try_all(family, &receives, &done)
                             : try_some(family, &receives, &done, indices),
                    MPI_ERR_IN_STATUS);
        for (int i = 0; i < COUNT; i++) {
            const MPI_Status *status = &receives.statuses[i];
            CHECK_CLASS(status->MPI_ERROR,
                        status->MPI_TAG == TOO_LONG ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
            CHECK_EQUAL(receives.requests[i], MPI_REQUEST_NULL);
        }
    }
}

static void a_persistent_request_sends_what_its_buffer_holds_at_each_start(void)
{
    attach_automatic_buffer();
    for (int i = 0; i < TYPICAL_SIZES * MODES; i++) {
        const int peer = 1 - world_rank;
        struct message out = message_stamped(typical_sizes[i / MODES], i % SHAPES, 0);
        struct message in = message_blank(out.bytes, (i + 1) % SHAPES);
        MPI_Request requests[2] = {start_receive(&in, PERSISTENT, MPI_ANY_SOURCE, MPI_ANY_TAG)};
        MPI_Status statuses[2];
        MPI_Barrier(WORLD);
        requests[1] = start_send(&out, i % MODES, PERSISTENT, peer, i);
        for (int round = 0; round < 3; round++) {
            test_context("%zu bytes, mode %d, round %d", out.bytes, i % MODES, round);
            if (round > 0) {
                message_stamp(&out, round);
                MPI_Startall(i % MODES == READY ? 1 : 2, requests);
                MPI_Barrier(WORLD);
                if (i % MODES == READY)
                    MPI_Start(&requests[1]);
            }
            MPI_Waitall(2, requests, statuses);
            check_status(&statuses[0], peer, i, in.bytes);
            message_check(&in, round, in.bytes);
        }
        statuses[0] = finish(&requests[0]);
        check_status(&statuses[0], MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        finish(&requests[1]);
        message_free(&out);
        message_free(&in);
    }
    detach_buffer();
}

/* No rank waits for its sends, and their datatypes are gone too. */
static void finalize_delivers_freed_sends(void)
{
    enum { SENDS = 4 * TYPICAL_SIZES };
    struct message out[SENDS];
    const bool sending = world_rank == 0;
    attach_automatic_buffer();
    for (int i = 0; i < SENDS && sending; i++) {
        out[i] = message_stamped(typical_sizes[i % TYPICAL_SIZES], i % 2 ? BLOCKS_OF_13 : 0, i);
        MPI_Request send = start_send(&out[i], i % READY, i % 4 ? NONBLOCKING : PERSISTENT, 1, i);
        MPI_Request_free(&send);
        CHECK_EQUAL(send, MPI_REQUEST_NULL);
        if (out[i].type != MPI_BYTE)
            MPI_Type_free(&out[i].type);
    }
    MPI_Barrier(WORLD);
    for (int i = SENDS - 1; i >= 0 && !sending; i--)
        receive_stamped(typical_sizes[i % TYPICAL_SIZES], i, 0, i);
    MPI_Finalize();
    for (int i = 0; i < SENDS && sending; i++)
        message_free(&out[i]);
}

/* A matched message can no longer be cancelled, so only its destination can release the sender. */
static void leave_matched_messages(const enum mode modes[2])
{
    enum { SENDS = 2 * TYPICAL_SIZES };
    struct message out[SENDS];
    static MPI_Message matched[SENDS]; /* they outlive MPI, and are no leak of Tern's */
    for (int i = 0; i < SENDS; i++) {
        out[i] = message_stamped(typical_sizes[i / 2], CONTIGUOUS, i);
        MPI_Request send = start_send(&out[i], modes[i % 2], NONBLOCKING, 1 - world_rank, i);
        MPI_Request_free(&send);
        MPI_Mprobe(1 - world_rank, i, WORLD, &matched[i], MPI_STATUS_IGNORE);
    }
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    for (int i = 0; i < SENDS; i++)
        message_free(&out[i]);
}

static void finalize_drops_matched_messages_that_nobody_received(void)
{
    leave_matched_messages((enum mode[]){STANDARD, SYNCHRONOUS});
}

static void finalize_drops_them_before_it_detaches_the_buffer(void)
{
    attach_automatic_buffer();
    leave_matched_messages((enum mode[]){BUFFERED, STANDARD});
}

static void a_freed_receive_still_takes_its_message(void)
{
    struct message in[TYPICAL_SIZES];
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        in[i] = message_blank(typical_sizes[i], CONTIGUOUS);
        MPI_Request receive = start_receive(&in[i], NONBLOCKING, 1 - world_rank, i);
        MPI_Request_free(&receive);
        send_stamped(in[i].bytes, i, 1 - world_rank, i);
    }
    check_nothing_left();
    MPI_Finalize();
    for (int i = 0; i < TYPICAL_SIZES; i++) {
        message_check(&in[i], i, in[i].bytes);
        message_free(&in[i]);
    }
}

struct callbacks {
    int frees, cancels, complete_at_cancel;
};

static int on_query(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_source(status, 5);
    MPI_Status_set_tag(status, 6);
    MPI_Status_set_elements(status, MPI_BYTE, 7);
    MPI_Status_set_cancelled(status, 0);
    return MPI_SUCCESS;
}

static int on_free(void *state)
{
    ((struct callbacks *)state)->frees++;
    return MPI_SUCCESS;
}

static int on_cancel(void *state, int complete)
{
    struct callbacks *calls = state;
    calls->cancels++;
    calls->complete_at_cancel = complete;
    return MPI_SUCCESS;
}

static void a_generalized_request_follows_its_callbacks(void)
{
    struct callbacks calls = {0};
    MPI_Request request;
    MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
    check_pending(request);
    for (int complete = 0; complete <= 1; complete++) {
        if (complete)
            MPI_Grequest_complete(request);
        MPI_Cancel(&request);
        CHECK_EQUAL(calls.cancels, complete + 1);
        CHECK_EQUAL(calls.complete_at_cancel, complete);
    }
    CHECK_EQUAL(calls.frees, 0);
    const MPI_Status status = finish(&request);
    check_status(&status, 5, 6, 7);
    CHECK_EQUAL(calls.frees, 1);

    MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    CHECK_EQUAL(calls.frees, 1);
    MPI_Grequest_complete(copy);
    CHECK_EQUAL(calls.frees, 2);
}

static int fail_query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_ERR_IO;
}

static int fail_free(void *state)
{
    (void)state;
    return MPI_ERR_NO_SPACE;
}

static void the_error_of_a_free_function_is_that_of_the_call_that_ran_it(void)
{
    MPI_Request request;
    MPI_Grequest_start(fail_query, fail_free, on_cancel, NULL, &request);
    MPI_Grequest_complete(request);
    CHECK_CLASS(MPI_Request_get_status(request, &(int){0}, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);

    MPI_Grequest_start(fail_query, fail_free, on_cancel, NULL, &request);
    MPI_Grequest_complete(request);
    CHECK_CLASS(MPI_Request_free(&request), MPI_ERR_NO_SPACE);

    MPI_Grequest_start(fail_query, fail_free, on_cancel, NULL, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    CHECK_CLASS(MPI_Grequest_complete(copy), MPI_ERR_NO_SPACE);
}

enum { RACERS = 2000 };

static void *complete_each(void *requests)
{
    for (int i = 0; i < RACERS; i++)
        MPI_Grequest_complete(((const MPI_Request *)requests)[i]);
    return NULL;
}

static void freeing_may_race_with_completing(void)
{
    static struct callbacks calls[RACERS];
    static MPI_Request requests[RACERS];
    for (int i = 0; i < RACERS; i++)
        MPI_Grequest_start(on_query, on_free, on_cancel, &calls[i], &requests[i]);
    pthread_t completer;
    CHECK_EQUAL(pthread_create(&completer, NULL, complete_each, (void *)requests), 0);
    for (int i = RACERS - 1; i >= 0; i--)
        MPI_Request_free(&(MPI_Request){requests[i]});
    pthread_join(completer, NULL);
    for (int i = 0; i < RACERS; i++)
        CHECK_EQUAL(calls[i].frees, 1);
}

const struct test_case test_cases[] = {
    TEST(the_any_calls_report_the_one_that_completed, 2),
    TEST(the_some_calls_report_each_request_once, 2),
    TEST(the_all_calls_complete_all_or_nothing, 2),
    TEST(each_status_carries_its_own_error, 2),
    TEST(a_persistent_request_sends_what_its_buffer_holds_at_each_start, 2),
    TEST(finalize_delivers_freed_sends, 2),
    TEST(finalize_drops_matched_messages_that_nobody_received, 2),
    TEST(finalize_drops_them_before_it_detaches_the_buffer, 2),
    TEST(a_freed_receive_still_takes_its_message, 2),
    TEST(a_generalized_request_follows_its_callbacks, 1),
    TEST(the_error_of_a_free_function_is_that_of_the_call_that_ran_it, 1),
    TEST_THREADED(freeing_may_race_with_completing, 1),
    {0},
};
