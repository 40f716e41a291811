/* What the tests of the progress thread share: what /proc says of it, and work for it to do. */
#ifndef TEST_MPI_BACKGROUND_STEPS_H
#define TEST_MPI_BACKGROUND_STEPS_H

#include "test/support/message.h"
#include "test/support/turns.h"

enum { LONG = MIB };

/* `text` must be all zeros. */
bool read_thread_file(pid_t thread, const char *name, char *text, size_t room);

/* 0 if there is none. */
pid_t progress_thread(void);

long wake_ups(void);

void start_with(const char *name, const char *value);

/* Rank 0 is away while it gets a long message. */
void receive_in_background(void);

/* The same message, which has to wait for rank 0. */
void receive_in_foreground(void);

void reuse_cancel_slots(void);

bool after_a_while(void);

#endif
