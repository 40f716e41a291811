/* Random traffic among all ranks, against a model of MPI's ordering. Every rank draws the whole
 * plan, so a receiver knows which message each of its receives must get. */
#include "test/support/message.h"

enum { MESSAGES = 150, ROUNDS = 6, TAGS = 3 };

struct letter {
    size_t bytes;
    int from, to, tag;
    enum mode mode;
    enum form form;
    enum shape sent_shape, received_shape;
    bool claimed;
    struct message out, in;
    MPI_Request send, receive;
};

static struct letter plan[MESSAGES];

static struct letter draw_letter(void)
{
    struct letter letter = {.send = MPI_REQUEST_NULL, .receive = MPI_REQUEST_NULL};
    letter.from = (int)(test_random() % world_size);
    letter.to = (int)(test_random() % world_size);
    letter.tag = (int)(test_random() % TAGS);
    const size_t scale = (size_t)1 << test_random() % 19;
    letter.bytes = test_random() % scale;
    letter.mode = test_random() % READY;
    letter.form = test_random() % 4 ? NONBLOCKING : PERSISTENT;
    letter.sent_shape = test_random() % 2 ? CONTIGUOUS : test_random() % SHAPES;
    letter.received_shape = test_random() % 2 ? CONTIGUOUS : test_random() % SHAPES;
    return letter;
}

/* The model: a receive gets the earliest unclaimed message whose envelope matches. */
static struct letter *claim(int from, int to, int tag)
{
    struct letter *letter = plan;
    while (letter->claimed || letter->from != from || letter->to != to ||
           (tag != MPI_ANY_TAG && letter->tag != tag))
        letter++;
    letter->claimed = true;
    return letter;
}

/* Any-source is predictable only where one sender has matching messages left. */
static bool has_one_sender(int from, int to, int tag)
{
    for (const struct letter *other = plan; other < plan + MESSAGES; other++)
        if (other->to == to && other->from != from && (tag == MPI_ANY_TAG || other->tag == tag) &&
            !other->claimed)
            return false;
    return true;
}

static void post_a_receive(void)
{
    size_t at = test_random() % MESSAGES;
    while (plan[at].claimed)
        at = (at + 1) % MESSAGES;
    const int tag = test_random() % 3 ? plan[at].tag : MPI_ANY_TAG;
    struct letter *letter = claim(plan[at].from, plan[at].to, tag);
    const size_t room = letter->bytes + test_random() % 3;
    if (letter->to != world_rank)
        return;
    const int from = has_one_sender(letter->from, letter->to, tag) ? MPI_ANY_SOURCE : letter->from;
    letter->in = message_blank(room, letter->received_shape);
    letter->receive = start_receive(&letter->in, letter->form, from, tag);
}

static void post_send(int index)
{
    struct letter *letter = &plan[index];
    if (letter->from != world_rank)
        return;
    letter->out = message_stamped(letter->bytes, letter->sent_shape, index);
    letter->send = start_send(&letter->out, letter->mode, letter->form, letter->to, letter->tag);
}

static void finish_letter(int index)
{
    struct letter *letter = &plan[index];
    if (letter->to == world_rank) {
        const MPI_Status status = finish(&letter->receive);
        check_status(&status, letter->from, letter->tag, letter->bytes);
        message_check(&letter->in, index, letter->bytes);
        message_free(&letter->in);
    }
    if (letter->from == world_rank) {
        finish(&letter->send);
        message_free(&letter->out);
    }
}

static void random_traffic_matches_as_the_model_says(void)
{
    attach_automatic_buffer();
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < MESSAGES; i++)
            plan[i] = draw_letter();
        /* Early rounds post receives first, and late ones send first. */
        for (int sent = 0, posted = 0; sent < MESSAGES || posted < MESSAGES;) {
            const bool send_next = (int)(test_random() % (ROUNDS + 1)) <= round;
            if (posted == MESSAGES || (send_next && sent < MESSAGES)) {
                post_send(sent++);
            } else {
                post_a_receive();
                posted++;
            }
            if (test_random() % 64 == 0)
                MPI_Barrier(WORLD);
        }
        for (int i = 0; i < MESSAGES; i++) {
            test_context("round %d, message %d", round, i);
            finish_letter(i);
        }
        check_nothing_left();
    }
    detach_buffer();
}

const struct test_case test_cases[] = {
    TEST(random_traffic_matches_as_the_model_says, 2),
    TEST(random_traffic_matches_as_the_model_says, 5),
    {0},
};
