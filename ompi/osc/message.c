#include "ompi/osc/message.h"

#include "bml/memory.h"
#include "ompi/osc/layouts.h"
#include "ompi/osc/offer.h"

#include <stdlib.h>

/* ---- Sending ---- */

static int send_in_batch(const struct osc_access *access, const struct osc_record *record,
                         const struct osc_extent *extent)
{
    struct osc_target *target = access->target;
    bool is_extended = record->flags & OSC_EXTENDED;
    struct osc_record *copy = osc_reserve_request(target, record, osc_may_offer(access));
    if (!copy)
        return error_no_memory();
    if (is_extended)
        memcpy(copy + 1, extent, sizeof *extent);
    if (!dt_pack(&access->origin, 0, osc_payload_of(copy), record->payload))
        return MPI_ERR_OTHER;
    osc_commit_request(target->channel, record);
    return MPI_SUCCESS;
}

static int send_as_stream(struct osc_access *access, const struct osc_record *record,
                          const struct osc_extent *extent)
{
    bool only_reads = access->kind == OSC_UPDATE && access->update.action == OSC_READ;
    struct dt_buffer data = only_reads ? dt_contiguous(NULL, access->there.bytes) : access->origin;
    struct osc_stream *stream = osc_new_stream(record, &data, 0);
    if (!stream)
        return error_no_memory();
    stream->extent = *extent;
    stream->is_void = only_reads;
    stream->unit = access->kind == OSC_UPDATE ? access->update.width : 1;
    stream->item.may_offer = !access->result.bytes && !data.layout && osc_may_offer(access);
    if (!access->result.bytes) {
        stream->request = access->request;
        access->request = NULL;
    }
    osc_queue_request(access->target, stream);
    return MPI_SUCCESS;
}

static void add_fetch(struct osc_access *access, struct osc_fetch *fetch, bool is_stream)
{
    struct osc_channel *channel = access->target->channel;
    fetch->number = channel->issued;
    fetch->received = 0;
    fetch->is_paced = is_stream;
    fetch->is_read_late = access->kind == OSC_GET && access->there.bytes > OSC_SHORT;
    fetch->error = MPI_SUCCESS;
    fetch->window = access->target->window;
    fetch->request = access->request;
    access->request = NULL;
    osc_hold(&fetch->result, &access->result);
    list_append(&channel->fetches, &fetch->link);
    channel->fetch_count++;
    channel->late_reads += fetch->is_read_late;
}

int osc_send_access(struct osc_access *access)
{
    struct osc_target *target = access->target;
    struct osc_channel *channel = target->channel;
    size_t bytes = access->there.bytes;
    bool is_long = bytes > OSC_SHORT, fetches = access->result.bytes > 0,
         has_request = access->request;
    struct osc_record record = {
        .kind = access->kind,
        .flags = (uint8_t)((is_long || access->there.layout ? OSC_EXTENDED : 0) |
                           (fetches && access->kind == OSC_UPDATE ? OSC_FETCHES : 0)),
        .op = access->update.op,
        .type = access->update.type,
        .context = target->context,
        .offset = (uintptr_t)access->there.base,
        .length = (uint32_t)size_min(bytes, OSC_SHORT),
        .payload = is_long ? 0 : (uint32_t)access->origin.bytes};
    bool is_stream = access->kind != OSC_GET && (is_long || !osc_fits_batch(channel, &record));
    struct osc_extent extent;
    int error = record.flags & OSC_EXTENDED || is_stream
                    ? osc_describe_buffer(target, &access->there, &extent)
                    : MPI_SUCCESS;
    struct osc_fetch *fetch = fetches ? bml_allocate(&osc.engine->bml, sizeof *fetch) : NULL;
    if (!error && fetches && !fetch)
        error = error_no_memory();
    if (!error)
        error = is_stream ? send_as_stream(access, &record, &extent)
                          : send_in_batch(access, &record, &extent);
    if (error) {
        free(fetch);
        return error;
    }
    if (fetch)
        add_fetch(access, fetch, is_stream);
    target->last_item = channel->issued;
    /* A short operation waits in its batch for others, unless the program may wait for it alone. */
    if (is_stream || is_long || (fetches && has_request)) {
        osc_close_batch(channel);
        (fetches ? osc_ask_for_ack : osc_push)(channel); /* an answer carries that for nothing */
        if (is_long || has_request)
            bml_leave_work(&osc.engine->bml, false);
    }
    return MPI_SUCCESS;
}

/* ---- Answers ---- */

void osc_end_fetch(struct osc_channel *channel, struct osc_fetch *fetch, int error)
{
    list_remove(&fetch->link);
    channel->fetch_count--;
    channel->late_reads -= fetch->is_read_late;
    osc_let_go(&fetch->result);
    osc_finish_request(fetch->request, error);
    free(fetch);
}

static struct osc_fetch *oldest_fetch(const struct osc_channel *channel)
{
    return list_item(&channel->fetches, channel->fetches.next, offsetof(struct osc_fetch, link));
}

/* A target that refuses an operation has sent its reason first. */
static COLD void fail_fetch(struct osc_fetch *fetch, bool is_void)
{
    struct osc_window *window = fetch->window;
    if (fetch->error)
        return;
    if (!is_void)
        osc_note_fault(window, MPI_ERR_OTHER);
    else if (!window->has_unreported_fault)
        osc_note_fault(window, error_fail(MPI_ERR_OTHER, "the target could not read its window"));
    fetch->error = window->fault.error;
}

void osc_take_answer(struct osc_channel *channel, const void *data, size_t bytes)
{
    struct osc_fetch *fetch = oldest_fetch(channel);
    if (UNLIKELY(!data || !dt_unpack(&fetch->result.buffer, fetch->received, data, bytes)))
        fail_fetch(fetch, !data);
    if (fetch->is_paced)
        channel->unanswered_bytes -= size_min(bytes, channel->unanswered_bytes);
    if ((fetch->received += bytes) == fetch->result.buffer.bytes)
        osc_end_fetch(channel, fetch, fetch->error);
}

bool osc_on_answer(struct osc_channel *channel, const struct osc_record *record)
{
    const struct osc_fetch *fetch = oldest_fetch(channel);
    bool is_void = record->flags & OSC_VOID;
    size_t left = fetch ? fetch->result.buffer.bytes - fetch->received : 0;
    if (!fetch || record->length > left || (!is_void && record->payload != record->length))
        return false;
    channel->idle_since = 0;
    osc_take_answer(channel, is_void ? NULL : osc_payload_of(record),
                    is_void && !record->length ? left : record->length);
    return true;
}
