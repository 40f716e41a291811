#include "ompi/osc/serve.h"

#include "ompi/osc/layouts.h"
#include "ompi/osc/regions.h"
#include "ompi/osc/update.h"

/* One record's work. */
struct service {
    struct osc_channel *channel;
    struct osc_window *window;
    const struct osc_record *record;
    struct dt_buffer there;
    struct span range;
    struct osc_update update;
    bool fetches;
};

/* ---- Answers ---- */

/* Room for an answer that is read now. */
struct answer {
    char *data;                /* null without memory */
    struct osc_record *record; /* one of these two is null */
    struct osc_stream *stream;
};

static struct answer make_answer(struct osc_channel *channel, size_t bytes)
{
    struct osc_record record = {OSC_ANSWER, .length = (uint32_t)bytes, .payload = (uint32_t)bytes};
    if (osc_fits_batch(channel, &record)) {
        struct osc_record *copy = osc_add_reply(channel, &record);
        return (struct answer){copy ? osc_payload_of(copy) : NULL, copy, NULL};
    }
    struct dt_buffer data = dt_contiguous(NULL, bytes);
    struct osc_stream *stream = osc_new_stream(&record, &data, bytes);
    osc_queue_reply(channel, stream);
    if (stream)
        stream->data.buffer.base = stream->copy;
    return (struct answer){stream ? stream->copy : NULL, NULL, stream};
}

/* The window's memory could not be read or written. The fault that follows has the origin's flush
 * fail, but the answer is on its way already. */
static void spoil(struct answer answer, size_t bytes)
{
    if (answer.data)
        memset(answer.data, 0, bytes);
    if (answer.record)
        answer.record->flags |= OSC_VOID;
    if (answer.stream)
        answer.stream->record.flags |= OSC_VOID;
}

/* ---- Operations ---- */

static int serve_get(const struct service *service)
{
    size_t bytes = service->there.bytes;
    if (bytes > OSC_SHORT) {
        struct osc_stream *stream =
            osc_new_stream(&(struct osc_record){.kind = OSC_ANSWER}, &service->there, 0);
        if (stream)
            stream->window = service->window;
        osc_queue_reply(service->channel, stream);
        return MPI_SUCCESS;
    }
    struct answer answer = make_answer(service->channel, bytes);
    if (!answer.data || dt_pack(&service->there, 0, answer.data, bytes))
        return MPI_SUCCESS;
    spoil(answer, bytes);
    return MPI_ERR_OTHER;
}

static int serve_update(const struct service *service)
{
    size_t bytes = span_bytes(service->range);
    struct answer answer =
        service->fetches ? make_answer(service->channel, bytes) : (struct answer){0};
    if (service->fetches && !answer.data)
        return MPI_SUCCESS;
    struct osc_place place = {service->window, service->window->control, service->there, OSC_ENGINE,
                              NULL};
    int error = osc_apply_update(&place, &service->update, service->range.begin,
                                 osc_payload_of(service->record), answer.data, bytes);
    if (error)
        spoil(answer, bytes);
    return error;
}

static int serve(const struct service *service)
{
    if (service->record->kind == OSC_GET)
        return serve_get(service);
    if (service->record->kind == OSC_UPDATE)
        return serve_update(service);
    return dt_unpack(&service->there, service->range.begin, osc_payload_of(service->record),
                     span_bytes(service->range))
               ? MPI_SUCCESS
               : MPI_ERR_OTHER;
}

/* ---- Checks ---- */

static bool is_well_formed(struct service *service, struct dt_layout *layout)
{
    const struct osc_record *record = service->record;
    const struct osc_extent *extent = osc_extent_of(record);
    if (!osc_read_buffer(service->channel, record, layout, &service->there) ||
        !service->there.bytes || record->length > OSC_LONGEST)
        return false;
    size_t position = extent ? extent->position : 0;
    service->range = (struct span){position, position + record->length};
    service->fetches =
        record->kind == OSC_GET || (record->kind == OSC_UPDATE && record->flags & OSC_FETCHES);
    if (record->kind == OSC_GET)
        return !record->payload && !(record->flags & OSC_CONTINUES);
    if (record->kind == OSC_PUT)
        return record->payload == record->length;
    struct osc_update *update = &service->update;
    return osc_rebind_update(update, record->op, record->type) &&
           record->length % update->width == 0 && position % update->width == 0 &&
           (record->length || !service->fetches) &&
           (update->action != OSC_SWAP_IF || record->length == update->width) &&
           record->payload == osc_operand_bytes(update, record->length);
}

static COLD void send_fault(const struct service *service, int origin, int error)
{
    enum { MOST_TEXT = BTL_PACKET_MIN - sizeof(struct osc_packet) - sizeof(struct osc_record) };
    struct osc_record fault = {
        OSC_FAULT, .context = comm_peer(service->window->comm, origin).context,
        .offset = (uint64_t)error, .payload = (uint32_t)strnlen(status_text(), MOST_TEXT)};
    const struct osc_record *copy = osc_add_reply(service->channel, &fault);
    if (copy)
        memcpy(osc_payload_of(copy), status_text(), fault.payload);
}

/* An operation's first record has all of it checked. If that fails, the others are dropped. */
bool osc_serve_access(struct osc_channel *channel, struct osc_window *window, int origin,
                      const struct osc_record *record)
{
    struct service service = {.channel = channel, .window = window, .record = record};
    struct dt_layout layout;
    struct dt_on_device room;
    if (!is_well_formed(&service, &layout))
        return false;
    bool continues = record->flags & OSC_CONTINUES, is_refused = continues && channel->is_refusing;
    int error = MPI_SUCCESS;
    if (!is_refused) {
        struct span checked = continues ? service.range : (struct span){0, service.there.bytes};
        error = osc_locate_own(window, &service.there, checked, &room);
        is_refused = channel->is_refusing = error != MPI_SUCCESS;
    }
    if (!is_refused)
        error = serve(&service);
    if (UNLIKELY(error))
        send_fault(&service, origin, error);
    if (UNLIKELY(is_refused) && service.fetches)
        osc_add_reply(channel,
                      &(struct osc_record){OSC_ANSWER, OSC_VOID,
                                           .length = record->kind == OSC_GET ? 0 : record->length});
    return true;
}
