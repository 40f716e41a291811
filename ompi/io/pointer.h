/* The shared file pointer is a counter in the memory of rank 0, so it leaves nothing in any file
 * system. The processes that can map it change it themselves. The others ask rank 0, where a
 * callback answers: on the progress thread, if the program is outside MPI. */
#ifndef TERN_OMPI_IO_POINTER_H
#define TERN_OMPI_IO_POINTER_H

#include "ompi/comm/comm.h"

/* The tags on a file's communicator. Each answer about the pointer has one from TAG_ANSWER up. */
enum file_tag { TAG_HEADER, TAG_RUNS, TAG_DATA, TAG_NEVER_SENT, TAG_QUESTION, TAG_ANSWER };

/* For a receive from any source that goes on when one of them is lost. */
extern const struct pml_group file_any_survivor;

/* All zeros: there is no memory to map. Its members can be voted on. */
struct pointer_address {
    int64_t token, process_id, descriptor;
};

struct pointer_question {
    int64_t step;
    int64_t tag; /* of the answer; TAG_QUESTION ends the service */
};

/* What the processes of rank 0's host share. */
struct pointer_page {
    _Atomic MPI_Offset value; /* in etypes */
    atomic_bool has_askers;   /* set by rank 0 before the open ends */
    atomic_uint answers;      /* counted by rank 0 */
};

/* Starts as all zeros. */
struct shared_pointer {
    struct comm *comm;
    struct pointer_page *page; /* null in a process that has to ask */
    struct pointer_page unshared;
    atomic_bool moved; /* by this process, since the last reset */
    atomic_uint questions;
    atomic_bool has_had_turn;
    /* The page's count at this process's last use, and its rise before that. */
    atomic_uint answers_seen, answers_due;

    bool serving;
    bool expects_questions; /* so the progress thread polls for them */
    struct pml_request transfer, service;
    struct pointer_question question;
    MPI_Offset answer;
};

/* In rank 0, which calls pointer_retract once the others have joined. */
struct pointer_address pointer_create(struct shared_pointer *pointer, struct comm *comm);
void pointer_retract(struct pointer_address address);
void pointer_join(struct shared_pointer *pointer, struct comm *comm,
                  struct pointer_address address);

/* In rank 0, if any process has to ask. */
void pointer_serve(struct shared_pointer *pointer, bool has_askers_on_this_host);
void pointer_destroy(struct shared_pointer *pointer);

int pointer_advance(struct shared_pointer *pointer, MPI_Offset step, MPI_Offset *before);

/* The same for a process that has the counter, while no other uses it. It never waits or polls. */
MPI_Offset pointer_add(struct shared_pointer *pointer, MPI_Offset step);

/* For all processes, while none uses the pointer. */
void pointer_reset(struct shared_pointer *pointer, MPI_Offset value);

#endif
