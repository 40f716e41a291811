/* Puts the engine's operations into the program's terms: calls, ranks, tags and communicators. */
#include "ompi/diagnosis/view.h"

#include "ompi/comm/comm.h"
#include "ompi/core/api.h"
#include "opal/util/escape.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LISTED = 8, MOST_HINTS = 2, MOST_FRAMES = 48 };

void text_add(struct text *text, const char *format, ...)
{
    size_t room = sizeof text->bytes - text->length;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(text->bytes + text->length, room, format, arguments);
    va_end(arguments);
    text->length += size_min(length, room - 1);
    if (length >= room)
        memcpy(text->bytes + text->length - 4, "...\n", 4);
}

void text_add_comm(struct text *text, struct comm *comm)
{
    if (*comm->name)
        text_add(text, "%s", ESCAPED(comm->name));
    else
        text_add(text, "an unnamed %scommunicator of size %d", comm->local ? "inter" : "",
                 comm->size);
}

/* The call is read off the stack, so that no entry point has to store its name. */
void view_name_call(char name[HANGS_NAME_MAX])
{
    void *frames[MOST_FRAMES];
    const char *call = NULL;
    int count = backtrace(frames, MOST_FRAMES);
    snprintf(name, HANGS_NAME_MAX, "%s", runtime_is_running() ? "an MPI call" : "exit");
    for (int i = 0; i < count; i++) {
        const char *address = (const char *)frames[i] - 1; /* within the calling instruction */
        Dl_info symbol;
        struct link_map *file;
        if (!dladdr1(address, &symbol, (void **)&file, RTLD_DL_LINKMAP))
            continue;
        const char *function =
            symbol.dli_sname ? symbol.dli_sname + (*symbol.dli_sname == 'P') : "";
        if (strncmp(function, "MPI_", 4) == 0) { /* a profiling tool's may follow Tern's */
            call = call ? call : function;
            snprintf(name, HANGS_NAME_MAX, "%s", call);
        } else if (call) {
            snprintf(name, HANGS_NAME_MAX, "%s, called from %s+%#" PRIxPTR, call,
                     basename(symbol.dli_fname), (uintptr_t)address - file->l_addr);
            return;
        }
    }
}

/* ---- One operation ---- */

static enum comm_channel channel_of(const struct hangs_operation *operation)
{
    return operation->envelope.context % COMM_CHANNELS;
}

/* The barriers at the end use the contexts after the world's, and the engine's own messages have
 * the last context. A service, such as a file's shared pointer, has a group of no communicator. */
static bool is_terns_own(const struct hangs_operation *operation)
{
    return operation->envelope.context / COMM_CHANNELS == 1 ||
           operation->envelope.context == UINT32_MAX ||
           (operation->group && operation->group->process_of != comm_world.sources.process_of);
}

struct description {
    struct text *text;
    const struct hangs_operation *operation;
    bool done;
};

static void describe_on(struct description *description, struct comm *comm, int peer)
{
    static const char *const purposes[COMM_CHANNELS] = {[CHANNEL_COLLECTIVE] = "for a collective",
                                                        [CHANNEL_CREATION] =
                                                            "to make a communicator",
                                                        [CHANNEL_PARTITIONED] = "partitioned"};
    struct text *text = description->text;
    const struct hangs_operation *operation = description->operation;
    enum comm_channel channel = channel_of(operation);
    if (peer == MATCH_ANY)
        text_add(text, "any rank");
    else if (!comm)
        text_add(text, "%s", runtime_name_of(operation->process).text);
    else if (comm_process(comm, peer) == (uint32_t)peer && !runtime_is_foreign((uint32_t)peer))
        text_add(text, "rank %d", peer);
    else
        text_add(text, "rank %d (%s)", peer, runtime_name_of(comm_process(comm, peer)).text);

    if (channel != CHANNEL_USER)
        text_add(text, ", %s", purposes[channel]);
    if (operation->envelope.tag == MATCH_ANY)
        text_add(text, ", any tag");
    else if (channel != CHANNEL_COLLECTIVE && operation->envelope.tag >= 0)
        text_add(text, ", tag %" PRId64, operation->envelope.tag);
    if (comm) {
        text_add(text, ", on ");
        text_add_comm(text, comm);
    }
    description->done = true;
}

static void describe_if_on(struct comm *comm, void *argument)
{
    struct description *description = argument;
    const struct hangs_operation *operation = description->operation;
    uint32_t context = operation->envelope.context - channel_of(operation);
    if (operation->kind == HANGS_MESSAGE) {
        int source = operation->envelope.source;
        if (!description->done && comm->context == context && source >= 0 &&
            source < comm->peer_count)
            describe_on(description, comm, source);
        return;
    }
    int peer = group_rank(comm->peers, operation->process);
    if (!description->done && peer != MPI_UNDEFINED && comm_peer(comm, peer).context == context)
        describe_on(description, comm, peer);
}

/* "rank 1, tag 7, on MPI_COMM_WORLD". */
static void add_envelope(struct text *text, const struct hangs_operation *operation)
{
    struct description description = {text, operation, false};
    if (operation->group)
        describe_on(&description, CONTAINER_OF(operation->group, struct comm, sources),
                    operation->envelope.source);
    else if (operation->kind != HANGS_TRANSFER)
        comm_each(describe_if_on, &description);
    if (!description.done)
        describe_on(&description, NULL, 0);
}

struct search {
    struct text *text;
    const struct hangs_operation *wanted;
    int hints;
};

/* A message that differs from what is wanted in just one of source, tag and communicator. */
static bool hint_if_near(const struct hangs_operation *message, void *argument)
{
    struct search *search = argument;
    if (message->kind != HANGS_MESSAGE || channel_of(message) != CHANNEL_USER)
        return true;
    const struct pml_group *group = search->wanted->group;
    struct pml_envelope wanted = search->wanted->envelope, sent = message->envelope;
    const struct comm *comm = CONTAINER_OF(group, struct comm, sources);
    bool source_fits =
        wanted.source == MATCH_ANY || comm_process(comm, wanted.source) == message->process;
    bool tag_fits = wanted.tag == MATCH_ANY || wanted.tag == sent.tag;
    if (source_fits + tag_fits + (wanted.context == sent.context) != 2)
        return true;
    if (!tag_fits)
        text_add(search->text,
                 "    rank %" PRId32 " sent tag %" PRId64 "; you wait for tag %" PRId64 "\n",
                 sent.source, sent.tag, wanted.tag);
    else if (!source_fits)
        text_add(search->text,
                 "    rank %" PRId32 " sent tag %" PRId64 "; you wait for rank %" PRId32 "\n",
                 sent.source, sent.tag, wanted.source);
    else
        text_add(search->text, "    %s sent tag %" PRId64 " on another communicator\n",
                 runtime_name_of(message->process).text, sent.tag);
    return ++search->hints < MOST_HINTS;
}

static void add_operation(const struct pml *engine, struct text *text, const char *state,
                          const struct hangs_operation *operation)
{
    static const char *const kinds[] = {[HANGS_RECEIVE] = "receive from",
                                        [HANGS_PROBE] = "probe for",
                                        [HANGS_SEND] = "send to",
                                        [HANGS_MESSAGE] = "message from",
                                        [HANGS_TRANSFER] = "matched receive from"};
    static const char *const holds[] = {
        [HELD_IN_QUEUE] = "the transport has not taken it yet",
        [HELD_AS_SYNCHRONOUS] = "it is synchronous, so it needs its receive",
        [HELD_BY_MODE] = "pml_no_buffering is set, so it needs its receive",
        [HELD_BY_SIZE] = "it is too long to be buffered, so it needs its receive",
        [HELD_BY_BUDGET] = ("the receiver's budget for unexpected data (pml_ob1_unexpected_budget) "
                            "was spent, so it needs its receive")};
    if (operation->kind == HANGS_OWNERS) {
        char description[STATUS_TEXT_MAX];
        operation->describe(operation->identity, description, sizeof description);
        text_add(text, "  %s: %s\n", state, ESCAPED(description));
        return;
    }
    if (operation->kind == HANGS_CANCELLATION) {
        text_add(text, "  %s: cancellation of a send to %s\n", state,
                 runtime_name_of(operation->process).text);
        return;
    }
    text_add(text, "  %s: %s ", state,
             operation->awaits_reader ? "data to be read by" : kinds[operation->kind]);
    add_envelope(text, operation);
    if (operation->kind != HANGS_PROBE && !operation->awaits_reader)
        text_add(text, ", %zu bytes", operation->bytes);
    text_add(text, "\n");
    if (operation->kind == HANGS_SEND)
        text_add(text, "    %s\n", holds[operation->hold]);
    else if (operation->group && channel_of(operation) == CHANNEL_USER)
        hangs_each_operation(engine, hint_if_near, &(struct search){text, operation, 0});
}

/* ---- All of them ---- */

struct listing {
    const struct pml *engine;
    struct text *text;
    bool of_messages;
    size_t calls, count;
    uint32_t awaited;
    size_t told_count;
    const void *told[MOST_LISTED * 8]; /* operations already listed under their calls */
};

/* Notes whom this process waits for. For a receive from any source, that is the first other rank.
 */
static void note_awaited(struct listing *listing, const struct hangs_operation *operation)
{
    if (listing->awaited != NO_PROCESS || operation->kind == HANGS_MESSAGE)
        return;
    listing->awaited = operation->process;
    if (operation->group) {
        const struct comm *comm = CONTAINER_OF(operation->group, struct comm, sources);
        int first_other = comm->rank == 0 && !comm->local && comm->size > 1;
        int source = operation->envelope.source;
        listing->awaited = comm_process(comm, source == MATCH_ANY ? first_other : source);
    }
}

static void list_call(const struct hangs_call *call, void *argument)
{
    struct listing *listing = argument;
    text_add(listing->text, "%s in %s\n", listing->calls++ ? "  another thread is" : "is",
             call->name ? ESCAPED(call->name) : "an MPI call");
    if (!call->awaited || is_terns_own(call->awaited))
        return;
    add_operation(listing->engine, listing->text, "waiting", call->awaited);
    note_awaited(listing, call->awaited);
    if (listing->told_count < LENGTH_OF(listing->told))
        listing->told[listing->told_count++] = call->awaited->identity;
}

static bool list_operation(const struct hangs_operation *operation, void *argument)
{
    struct listing *listing = argument;
    if ((operation->kind == HANGS_MESSAGE) != listing->of_messages || is_terns_own(operation))
        return true;
    for (size_t i = 0; i < listing->told_count; i++)
        if (listing->told[i] == operation->identity)
            return true;
    note_awaited(listing, operation);
    if (listing->count++ < MOST_LISTED)
        add_operation(listing->engine, listing->text,
                      listing->of_messages ? "unreceived" : "pending", operation);
    return true;
}

static void list_all(struct listing *listing)
{
    hangs_each_operation(listing->engine, list_operation, listing);
    if (listing->count > MOST_LISTED)
        text_add(listing->text, "  %s: %zu more\n", listing->of_messages ? "unreceived" : "pending",
                 listing->count - MOST_LISTED);
}

void view_list_messages(const struct pml *engine, struct text *text)
{
    list_all(&(struct listing){.engine = engine, .text = text, .of_messages = true});
}

void view_make(struct pml *engine, struct view *view)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    api_get_processor_name(host, &(int){0});
    text_add(&view->text, "rank %d (pid %d on %s) ", comm_world.rank, getpid(), ESCAPED(host));
    struct listing listing = {.engine = engine, .text = &view->text, .awaited = NO_PROCESS};
    hangs_each_call(engine, list_call, &listing);
    list_all(&listing);
    view_list_messages(engine, &view->text);
    view->awaited = listing.awaited;
}
