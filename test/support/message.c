#include "test/support/message.h"

#include "test/support/modes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The pattern's period is prime, so a block that lands in the wrong place is noticed. */
enum { GUARD_BYTES = 64, GUARD = 0xee, GAP = 8, PERIOD = 100003, CHANCES = 20 };

const size_t typical_sizes[TYPICAL_SIZES] = {0, 8, 3000, 70001, 400003};

static const size_t block_bytes[SHAPES] = {INT_MAX, 8, 13, 32 * KIB, 40001};
static unsigned char pattern[PERIOD];

__attribute__((constructor)) static void make_pattern(void)
{
    uint32_t state = 1;
    for (size_t i = 0; i < PERIOD; i++) {
        state = state * 1664525U + 1013904223U;
        pattern[i] = (unsigned char)((state >> 16) % GUARD);
    }
}

static size_t span_of(const struct message *message)
{
    return message->bytes + message->bytes / block_bytes[message->shape] * GAP + 2 * GUARD_BYTES;
}

static MPI_Datatype blocks_type(size_t bytes, size_t block)
{
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
    MPI_Type_vector((int)(bytes / block), (int)block, (int)block + GAP, MPI_BYTE, &parts[0]);
    const int lengths[] = {1, (int)(bytes % block)};
    const MPI_Aint offsets[] = {0, (MPI_Aint)(bytes / block * (block + GAP))};
    MPI_Datatype type;
    MPI_Type_create_struct(2, lengths, offsets, parts, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&parts[0]);
    return type;
}

static unsigned char *guarded_memory(const struct message *message)
{
    return memset(test_alloc(span_of(message)), GUARD, span_of(message));
}

struct message message_blank(size_t bytes, enum shape shape)
{
    struct message message = {NULL, MPI_BYTE, bytes, (int)bytes, shape, uses_mapped_memory()};
    if (message.is_mapped) {
        MPI_Alloc_mem((MPI_Aint)span_of(&message), MPI_INFO_NULL, &message.data);
        memset(message.data, GUARD, span_of(&message));
    } else {
        message.data = guarded_memory(&message);
    }
    message.data += GUARD_BYTES;
    if (shape != CONTIGUOUS) {
        message.count = 1;
        message.type = blocks_type(bytes, block_bytes[shape]);
    }
    return message;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void lay_out(unsigned char *to, enum shape shape, int stamp, size_t bytes)
{
    size_t from = (size_t)stamp * 7919 % PERIOD;
    size_t room = block_bytes[shape];
    while (bytes > 0) {
        const size_t piece = least(bytes, least(room, PERIOD - from));
        memcpy(to, pattern + from, piece);
        to += piece;
        bytes -= piece;
        from = (from + piece) % PERIOD;
        room -= piece;
        if (room == 0) {
            room = block_bytes[shape];
            to += GAP;
        }
    }
}

void message_stamp(const struct message *message, int stamp)
{
    lay_out(message->data, message->shape, stamp, message->bytes);
}

struct message message_stamped(size_t bytes, enum shape shape, int stamp)
{
    const struct message message = message_blank(bytes, shape);
    message_stamp(&message, stamp);
    return message;
}

void message_check(const struct message *message, int stamp, size_t arrived)
{
    const unsigned char *got = message->data - GUARD_BYTES;
    unsigned char *want = guarded_memory(message);
    lay_out(want + GUARD_BYTES, message->shape, stamp, arrived);
    if (memcmp(got, want, span_of(message)) != 0) {
        for (size_t i = 0; i < span_of(message); i++)
            CHECK(got[i] == want[i], "offset %td is %#x, not %#x (stamp %d, %zu of %zu, shape %d)",
                  (ptrdiff_t)i - GUARD_BYTES, got[i], want[i], stamp, arrived, message->bytes,
                  message->shape);
    }
    free(want);
}

__attribute__((no_sanitize_thread)) bool message_has_arrived(const struct message *message,
                                                             int stamp)
{
    const volatile unsigned char *got = message->data - GUARD_BYTES;
    unsigned char *want = guarded_memory(message);
    lay_out(want + GUARD_BYTES, message->shape, stamp, message->bytes);
    size_t left = span_of(message);
    while (left > 0 && got[left - 1] == want[left - 1])
        left--;
    free(want);
    return left == 0;
}

/* Some cases check their messages after MPI_Finalize, when MPI_Free_mem may not be called. */
void message_free(struct message *message)
{
    int is_finalized;
    MPI_Finalized(&is_finalized);
    if (!message->is_mapped)
        free(message->data - GUARD_BYTES);
    else if (!is_finalized)
        MPI_Free_mem(message->data - GUARD_BYTES);
    if (message->type != MPI_BYTE && message->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&message->type);
}

MPI_Request start_send(const struct message *message, enum mode mode, enum form form, int to,
                       int tag)
{
    typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int request_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    static blocking_send *const blocking[MODES] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    static request_send *const with_request[FORMS][MODES] = {
        [NONBLOCKING] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
        [PERSISTENT] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init},
    };
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BLOCKING)
        blocking[mode](BUFFER(*message), to, tag, WORLD);
    else
        with_request[form][mode](BUFFER(*message), to, tag, WORLD, &request);
    if (form == PERSISTENT)
        MPI_Start(&request);
    wander();
    return request;
}

MPI_Request start_receive(const struct message *message, enum form form, int from, int tag)
{
    MPI_Request request;
    (form == PERSISTENT ? MPI_Recv_init : MPI_Irecv)(BUFFER(*message), from, tag, WORLD, &request);
    if (form == PERSISTENT)
        MPI_Start(&request);
    wander();
    return request;
}

MPI_Status finish(MPI_Request *request)
{
    MPI_Status status;
    MPI_Wait(request, &status);
    if (*request != MPI_REQUEST_NULL)
        MPI_Request_free(request);
    return status;
}

void send_stamped(size_t bytes, int stamp, int to, int tag)
{
    struct message message = message_stamped(bytes, CONTIGUOUS, stamp);
    MPI_Send(BUFFER(message), to, tag, WORLD);
    message_free(&message);
}

void receive_stamped(size_t bytes, int stamp, int from, int tag)
{
    struct message message = message_blank(bytes, CONTIGUOUS);
    MPI_Status status;
    MPI_Recv(BUFFER(message), from, tag, WORLD, &status);
    check_status(&status, from, tag, bytes);
    message_check(&message, stamp, bytes);
    message_free(&message);
}

void check_status(const MPI_Status *status, int source, int tag, size_t bytes)
{
    MPI_Count count = -1;
    MPI_Get_count_c(status, MPI_BYTE, &count);
    CHECK_EQUAL(status->MPI_SOURCE, source);
    CHECK_EQUAL(status->MPI_TAG, tag);
    CHECK_EQUAL(count, bytes);
    CHECK(!was_cancelled(status), "the status says cancelled");
}

bool was_cancelled(const MPI_Status *status)
{
    int cancelled = -1;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

void check_pending(MPI_Request request)
{
    for (int i = 0; i < CHANCES; i++) {
        int done = 1;
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        CHECK(!done, "the request completed early");
    }
}

/* Messages don't overtake, so a leftover would match before the sender's final message. */
void check_nothing_left(void)
{
    enum { LAST_WORD = 32767 };
    MPI_Barrier(WORLD);
    for (int step = 0; step < world_size; step++) {
        const int from = (world_rank + world_size - step) % world_size;
        MPI_Status status;
        MPI_Sendrecv(NULL, 0, MPI_BYTE, (world_rank + step) % world_size, LAST_WORD, NULL, 0,
                     MPI_BYTE, from, MPI_ANY_TAG, WORLD, &status);
        check_status(&status, from, LAST_WORD, 0);
    }
    MPI_Barrier(WORLD);
}

void attach_automatic_buffer(void)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
}

void detach_buffer(void)
{
    void *buffer = NULL;
    int bytes = 0;
    MPI_Buffer_detach(&buffer, &bytes);
}
