/* A mock peer for the one-sided client of a job of one rank. It has that rank's number, so it is in
 * the group of every window, but a route of its own, on which the test sees every packet. */
#ifndef TEST_UNIT_OMPI_OSC_MOCK_PEER_H
#define TEST_UNIT_OMPI_OSC_MOCK_PEER_H

#include "ompi/osc/channel.h"

enum { MOCK_PACKET_BYTES = 4096, MOCK_MOST_PACKETS = 16 };

struct mock_packet {
    size_t bytes;
    _Alignas(uint64_t) char data[MOCK_PACKET_BYTES];
};

/* What the client has sent to the peer. Once this is full, so is the route. */
extern struct mock_outbox {
    struct mock_packet packets[MOCK_MOST_PACKETS];
    size_t count;
} mock_outbox;

/* A peer's life. Windows that it has had to do with are freed between the last two. */
void mock_connect(void);
void mock_disconnect(void);
void mock_forget(void);

/* From now on, this process's operations on the window go to the peer. */
void mock_stand_in(MPI_Win win);

/* Sends the open batch. */
void mock_push(void);

void mock_deliver(const void *packet, size_t bytes);

/* Why the client has given up on the peer; or null. */
const char *mock_failure(void);

/* The first record of that kind in the outbox; or null. */
const struct osc_record *mock_find_record(enum osc_record_kind kind);

#endif
