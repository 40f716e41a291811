/* Two-phase collective I/O. Stripes are dealt round-robin to the aggregators, and each aggregator
 * takes its own in *rounds* of one *window*: a stripe, or the part that fits half its buffer.
 *
 * In a round, a client sends the aggregator a header, which says where its bytes lie in the window
 * and in which round it will next have any. The bytes then travel as one message between the
 * client's buffer and their places in the window. So a pair that has nothing to exchange sends
 * nothing, and no round is common to all. Each side has at most two rounds under way and takes them
 * in rising order, so the lowest round in the job can always finish.
 *
 * A process's two sides share nothing that changes, and each has at most one step arranged.
 * After an error a side goes on to its end, so that nobody is left waiting. */
#ifndef TERN_OMPI_IO_SHUFFLE_H
#define TERN_OMPI_IO_SHUFFLE_H

#include "ompi/io/access.h"
#include "ompi/io/runner.h"

#define NO_ROUND UINT64_MAX

/* `count` blocks in a window. */
struct run {
    uint32_t offset, size, stride, count;
};

/* More runs than fit here come in a message of their own. */
struct header {
    uint64_t next_round;
    uint32_t run_count, bytes;
    struct run runs[4];
};

struct message {
    struct pml_request request;
    struct side *side; /* null unless it is under way */
};

/* What a client and an aggregator exchange in a round, as one of them sees it. */
struct part {
    int peer; /* an aggregator's: the client's rank */
    struct header header;
    struct run *runs;           /* if not in the header */
    struct message messages[3]; /* indexed by tag */
    struct dt_layout layout;    /* an aggregator's: the runs */
};

struct round {
    struct span range;
    struct part *parts;
    size_t count;
    size_t finished; /* how many messages are known to be done */
    char *window;
    size_t reached; /* in the window, by reading it */
};

struct side {
    struct shuffle *shuffle;
    void (*resume)(struct side *side);
    uint64_t *next_rounds; /* one for each peer */
    size_t peer_count;
    struct round rounds[2];
    unsigned turn, stage;
    struct failure failure;
};

struct shuffle {
    struct file *file;
    struct runner *runner;
    bool writes;
    struct batch batch;
    size_t stripe, window, windows_per_stripe, aggregator_count;
    size_t index; /* of this process among the aggregators, if it is one */
    struct side client, aggregator;
    struct dt_buffer stream; /* the batch's memory, in a form that can be cut */
    struct dt_view stream_room;
    size_t moved;
    uint64_t *covered; /* an aggregator's: a bit for each byte of a window */
    char *old_bytes;
    atomic_int busy_sides;
    void (*then)(void *argument, int error, size_t moved);
    void *argument;
};

/* Takes all the memory without which the process could not take part. shuffle_free follows even
 * an error. */
int shuffle_new(struct file *file, bool writes, const struct batch *batch,
                struct shuffle **shuffle);
void shuffle_free(struct shuffle *shuffle);

/* Collective, once the file has everyone's summary, in any order. */
void shuffle_start(struct shuffle *shuffle, struct runner *runner,
                   void (*then)(void *, int, size_t), void *argument);

/* For a process whose gather failed, while others may have started the shuffle. It tells every
 * aggregator that it has no bytes, and turns away each client that comes, until the job ends. It
 * touches neither the file nor the user's buffer. The file takes over the shuffle. */
void shuffle_refuse(struct shuffle *shuffle);

/* ---- For the two sides ---- */

void client_start(struct side *side);
void client_refuse(struct side *side);
void aggregator_start(struct side *side);
void aggregator_refuse(struct side *side);

/* Writes or reads the bytes of a round's window that its parts name. Gives how far it came. */
int window_move(struct shuffle *shuffle, const struct round *round, size_t *reached);

struct span shuffle_window(const struct shuffle *shuffle, size_t aggregator, uint64_t round);

/* An aggregator's first round whose window meets a range, or NO_ROUND. */
uint64_t shuffle_first_round(const struct shuffle *shuffle, size_t aggregator, struct span range);

/* The lowest of the next rounds. */
uint64_t side_next_round(const struct side *side);

void side_send(struct side *side, struct part *part, int rank, enum file_tag tag,
               struct dt_buffer data);
void side_receive(struct side *side, struct part *part, int rank, enum file_tag tag,
                  struct dt_buffer data);

/* True if a message of the round is under way. The side is then resumed later, and may be another
 * thread's already. */
bool side_awaits(struct side *side, struct round *round);

void side_finish(struct side *side);
void round_clear(struct round *round);

static inline const struct run *part_runs(const struct part *part)
{
    return part->runs ? part->runs : part->header.runs;
}

#endif
