#include "ompi/io/pointer.h"

#include "ompi/core/api.h"
#include "ompi/io/file.h"
#include "opal/sys/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAME_ROOM = 64, ANSWER_TAGS = 1 << 30 };

/* About what a question and its answer take over a slow network. */
enum { ROUND_TRIP = 200 * MICROSECOND };

static void name_memory(char name[static NAME_ROOM], const char *prefix, int64_t token)
{
    (void)snprintf(name, NAME_ROOM, "%stern-file-%016" PRIx64, prefix, (uint64_t)token);
}

static struct pointer_page *map(int descriptor)
{
    void *memory =
        mmap(NULL, sizeof(struct pointer_page), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct pointer_address pointer_create(struct shared_pointer *pointer, struct comm *comm)
{
    const int64_t token = (int64_t)((clock_nanoseconds() ^ (uintptr_t)pointer << 16) & INT64_MAX);
    char name[NAME_ROOM];
    name_memory(name, "", token);
    pointer->comm = comm;
    const int descriptor = comm->size > 1 ? memfd_create(name, MFD_CLOEXEC) : -1;
    if (descriptor >= 0 && !posix_fallocate(descriptor, 0, sizeof(struct pointer_page)) &&
        (pointer->page = map(descriptor)))
        return (struct pointer_address){token, getpid(), descriptor};
    if (descriptor >= 0)
        close(descriptor);
    pointer->page = &pointer->unshared;
    return (struct pointer_address){0};
}

void pointer_retract(struct pointer_address address)
{
    if (address.process_id)
        close((int)address.descriptor);
}

/* In another PID namespace the path leads elsewhere, which the token shows before it is opened. */
void pointer_join(struct shared_pointer *pointer, struct comm *comm, struct pointer_address address)
{
    char path[NAME_ROOM], wanted[NAME_ROOM], found[NAME_ROOM] = "";
    pointer->comm = comm;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)address.process_id,
                   (int)address.descriptor);
    name_memory(wanted, "/memfd:", address.token);
    bool may_be_here = comm_is_on_this_host(comm, 0) || runtime_is_foreign(comm_process(comm, 0));
    if (!may_be_here || readlink(path, found, sizeof found - 1) < 0 ||
        strncmp(found, wanted, strlen(wanted)) != 0)
        return;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor >= 0) {
        pointer->page = map(descriptor);
        close(descriptor);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the engine fixes the signature
static bool no_process(const struct pml_group *group, int32_t source, uint32_t *process)
{
    (void)group, (void)source, (void)process;
    return false;
}

const struct pml_group file_any_survivor = {.process_of = no_process};

/* Runs when a question has come, or an answer has left. Most programs never use the pointer, so
 * until the first question the receive gives the progress thread no work. */
static void serve(struct pml_request *transfer)
{
    struct shared_pointer *pointer = CONTAINER_OF(transfer, struct shared_pointer, transfer);
    struct pointer_question *question = &pointer->question;
    const struct comm *comm = pointer->comm;
    do {
        if (question->tag == TAG_QUESTION) {
            pml_finish(runtime.engine, &pointer->service);
            return;
        }
        if (question->tag >= TAG_ANSWER && transfer->result.status == TERN_OK) {
            int rank = transfer->result.source;
            struct dt_buffer answer = dt_contiguous(&pointer->answer, sizeof pointer->answer);
            struct comm_address to = comm_address(comm, CHANNEL_USER, rank, (int)question->tag);
            pointer->answer = atomic_fetch_add(&pointer->page->value, question->step);
            pointer->page->answers++;
            pointer->expects_questions = true;
            question->tag = 0;
            pml_send(runtime.engine, transfer, to.process, to.envelope, &answer, PML_STANDARD);
        } else {
            struct dt_buffer room = dt_contiguous(question, sizeof *question);
            pml_receive(runtime.engine, transfer, &file_any_survivor,
                        comm_match_bits(comm, CHANNEL_USER, MATCH_ANY, TAG_QUESTION), &room);
        }
    } while (!(pointer->expects_questions ? pml_when_done_anywhere : pml_when_done_passively)(
        runtime.engine, transfer, serve));
}

void pointer_serve(struct shared_pointer *pointer, bool has_askers_on_this_host)
{
    pointer->expects_questions = has_askers_on_this_host;
    pointer->serving = true;
    pointer->page->has_askers = true;
    pml_begin(&pointer->service);
    serve(&pointer->transfer);
}

static int ask(const struct shared_pointer *pointer, struct pointer_question question)
{
    return api_send(&question, sizeof question, MPI_BYTE, 0, TAG_QUESTION,
                    comm_handle(pointer->comm));
}

void pointer_destroy(struct shared_pointer *pointer)
{
    if (pointer->serving && !ask(pointer, (struct pointer_question){.tag = TAG_QUESTION}))
        pml_wait(runtime.engine, &pointer->service);
    if (pointer->page && pointer->page != &pointer->unshared)
        munmap(pointer->page, sizeof(struct pointer_page));
}

struct turn {
    const struct shared_pointer *pointer;
    unsigned answers_due;
    uint64_t deadline;
};

static bool has_come(void *argument)
{
    const struct turn *turn = argument;
    return turn->pointer->page->answers - turn->pointer->answers_seen >= turn->answers_due ||
           clock_nanoseconds() >= turn->deadline;
}

/* A process that maps the counter lets those that ask by message go first. Their questions take a
 * round trip, so without this wait they would be overtaken again and again. */
static void give_way(struct shared_pointer *pointer)
{
    struct turn turn = {pointer,
                        atomic_exchange(&pointer->has_had_turn, true) ? pointer->answers_due : 1,
                        clock_nanoseconds() + ROUND_TRIP};
    pml_drain(runtime.engine, has_come, &turn);
    while (!has_come(&turn))
        pml_poll_until(runtime.engine, has_come, &turn);
    const unsigned answers = pointer->page->answers;
    pointer->answers_due = answers - atomic_exchange(&pointer->answers_seen, answers);
}

MPI_Offset pointer_add(struct shared_pointer *pointer, MPI_Offset step)
{
    if (step)
        pointer->moved = true;
    return atomic_fetch_add(&pointer->page->value, step);
}

int pointer_advance(struct shared_pointer *pointer, MPI_Offset step, MPI_Offset *before)
{
    if (pointer->page) {
        if (pointer->page->has_askers)
            give_way(pointer);
        *before = pointer_add(pointer, step);
        return MPI_SUCCESS;
    }
    if (step)
        pointer->moved = true;
    int tag = TAG_ANSWER + (int)(pointer->questions++ % ANSWER_TAGS);
    int error = ask(pointer, (struct pointer_question){step, tag});
    return error ? error
                 : api_recv(before, 1, MPI_OFFSET, 0, tag, comm_handle(pointer->comm),
                            MPI_STATUS_IGNORE);
}

void pointer_reset(struct shared_pointer *pointer, MPI_Offset value)
{
    pointer->moved = value != 0;
    if (pointer->comm->rank == 0)
        pointer->page->value = value;
}
