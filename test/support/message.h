/* Messages for the point-to-point tests: a buffer in some layout, with guard bytes before it, after
 * it and between its blocks, and contents that follow from a stamp. All travel on WORLD. They
 * follow modes.h. */
#ifndef TEST_SUPPORT_MESSAGE_H
#define TEST_SUPPORT_MESSAGE_H

#include "test/support/harness.h"

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
/* The first three arguments of a send or a receive. */
#define BUFFER(message) (message).data, (message).count, (message).type

enum { KIB = 1024, MIB = 1024 * 1024 };

/* The last two have blocks large enough to move by vectored get and put. */
enum shape { CONTIGUOUS, BLOCKS_OF_8, BLOCKS_OF_13, BLOCKS_OF_32K, BLOCKS_OF_40001, SHAPES };
enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* One size for each protocol that the default settings use. */
enum { TYPICAL_SIZES = 5 };
extern const size_t typical_sizes[TYPICAL_SIZES];

struct message {
    unsigned char *data;
    MPI_Datatype type;
    size_t bytes;
    int count;
    enum shape shape;
    bool is_mapped;
};

struct message message_blank(size_t bytes, enum shape shape);
struct message message_stamped(size_t bytes, enum shape shape, int stamp);
void message_stamp(const struct message *message, int stamp);
/* The first `arrived` bytes are those of `stamp`, and every other byte is untouched. */
void message_check(const struct message *message, int stamp, size_t arrived);
/* Whether the whole message is there. It makes no MPI call, and the buffer may be changing. */
bool message_has_arrived(const struct message *message, int stamp);
void message_free(struct message *message);

/* Gives MPI_REQUEST_NULL for the blocking form. */
MPI_Request start_send(const struct message *message, enum mode mode, enum form form, int to,
                       int tag);
MPI_Request start_receive(const struct message *message, enum form form, int from, int tag);
/* Waits, and frees a persistent request. */
MPI_Status finish(MPI_Request *request);

void send_stamped(size_t bytes, int stamp, int to, int tag);
void receive_stamped(size_t bytes, int stamp, int from, int tag);

void check_status(const MPI_Status *status, int source, int tag, size_t bytes);
bool was_cancelled(const MPI_Status *status);
/* Tests the request many times, and checks that it stays incomplete. */
void check_pending(MPI_Request request);
/* For every rank to call: nothing that any rank has sent so far is waiting to be received. */
void check_nothing_left(void);

void attach_automatic_buffer(void);
void detach_buffer(void);

#endif
