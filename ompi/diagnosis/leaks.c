/* What a program left behind at MPI_Finalize. */
#include "ompi/comm/errhandler.h"
#include "ompi/diagnosis/view.h"
#include "ompi/request/request.h"

enum { MOST_NAMED = 8 };

struct tally {
    struct text *text;
    int comms;
};

static void list_comm(struct comm *comm, void *argument)
{
    struct tally *tally = argument;
    if (handle_is_predefined(comm_handle(comm)) || comm->freed || tally->comms++ >= MOST_NAMED)
        return;
    text_add(tally->text, "  not freed: %s", *comm->name ? "communicator " : "");
    text_add_comm(tally->text, comm);
    text_add(tally->text, "\n");
}

/* A handler that the program has freed lives on while a predefined communicator has it. */
static int handlers_kept_alive(void)
{
    struct object *world = object_of(comm_world.errhandler, OBJECT_ERRHANDLER);
    struct object *self = object_of(comm_self.errhandler, OBJECT_ERRHANDLER);
    if (world && world == self)
        return world->references == 2;
    return (world && world->references == 1) + (self && self->references == 1);
}

static void list_count(struct text *text, long count, const char *kind)
{
    if (count > 0)
        text_add(text, "  not freed: %ld %s%s\n", count, kind, count > 1 ? "s" : "");
}

static int living(enum object_kind kind)
{
    return object_census.living[kind % OBJECT_MOST_KINDS];
}

void leaks_list(struct pml *engine, struct text *text)
{
    struct tally tally = {text, 0};
    comm_each(list_comm, &tally);
    list_count(text, tally.comms - MOST_NAMED, "more communicator");
    list_count(text, (long)request_count_held(), "request");
    list_count(text, living(OBJECT_WINDOW), "window");
    list_count(text, living(OBJECT_TYPE), "datatype");
    list_count(text, living(OBJECT_GROUP), "group");
    list_count(text, living(OBJECT_OP), "reduction operation");
    list_count(text, living(OBJECT_INFO), "info object");
    list_count(text, living(OBJECT_ERRHANDLER) - handlers_kept_alive(), "error handler");
    list_count(text, living(OBJECT_MESSAGE), "matched message");
    view_list_messages(engine, text);
}
