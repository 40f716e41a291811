/* One run of a collective, with buffers that know what they should hold afterwards.
 *
 * Data is made of items of two words, which lie in memory in one of several layouts. */
#ifndef TEST_MPI_COLL_TRIAL_H
#define TEST_MPI_COLL_TRIAL_H

#include "test/support/harness.h"

enum { MOST_RANKS = 72 };

struct item {
    uint32_t a, b;
};

enum layout {
    LAYOUT_PAIRS,    /* a contiguous type */
    LAYOUT_GAPS,     /* with holes, and a lower bound below the data */
    LAYOUT_SHIFTED,  /* no holes, but away from the buffer's address */
    LAYOUT_SPACED,   /* one item has no holes, but several do */
    LAYOUT_BACKWARD, /* a negative extent */
    LAYOUT_WORDS,    /* a predefined type, two to an item */
    LAYOUT_ABSOLUTE, /* for MPI_BOTTOM */
    LAYOUTS
};

struct buffer {
    void *address;
    MPI_Datatype type;
    int per_item; /* elements of `type` */
    int extent;   /* of an item, in bytes */
    uint32_t *words, *expected;
    bool is_mapped; /* `words` is from MPI_Alloc_mem, as two buffers in five are */
    size_t length;
    ptrdiff_t first, stride, second; /* in words: item 0, the next item, and an item's b */
};

enum form { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORMS };

struct trial {
    MPI_Comm comm;
    bool inter;
    int rank, size, peer_count;
    int members[MOST_RANKS], peers[MOST_RANKS]; /* as ranks of MPI_COMM_WORLD */

    enum form form;
    int items;
    unsigned draw; /* a random number, the same in every process */
    bool in_place;
    int root, world_root; /* the call's argument, and that process's world rank */
    struct buffer send, receive;
    MPI_Request request;
};

/* The datatypes are freed once a call has returned, while its operation may be pending. */
void buffer_create(struct buffer *buffer, enum layout layout, int items);
void buffer_put(struct buffer *buffer, int index, struct item item);
void buffer_expect(struct buffer *buffer, int index, struct item item);

/* Different for every sender, receiver and index. */
struct item item_for(int from, int to, int index);

/* The world in reverse order, or an intercommunicator between a third of it and the rest. */
MPI_Comm reversed_world(void);
MPI_Comm uneven_intercommunicator(void);

/* Runs `run` in every form, in place and not, for each size up to `most_items`; frees `comm`. */
void trials_run(MPI_Comm comm, const char *name, int most_items, void (*run)(struct trial *));

/* As trials_run, for one size. */
void trials_run_size(MPI_Comm comm, const char *name, int items, void (*run)(struct trial *));

/* Runs `turns` trials on an intracommunicator, and keeps it. Six turns cover every form, in place
 * and not, and as many turns as ranks cover every root. */
void trials_run_turns(MPI_Comm comm, const char *name, int items, int turns,
                      void (*run)(struct trial *));

/* Makes the call in the trial's form, completes it, and checks and frees both buffers. */
#define COLLECTIVE(trial, Name, Iname, ...)                                                        \
    trial_finish(trial, (trial)->form == FORM_BLOCKING ? MPI_##Name(__VA_ARGS__, (trial)->comm)    \
                        : (trial)->form == FORM_NONBLOCKING                                        \
                            ? MPI_##Iname(__VA_ARGS__, (trial)->comm, &(trial)->request)           \
                            : MPI_##Name##_init(__VA_ARGS__, (trial)->comm, MPI_INFO_NULL,         \
                                                &(trial)->request))

void trial_finish(struct trial *trial, int code);

#endif
