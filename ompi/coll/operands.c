#include "ompi/coll/operands.h"

struct segments segments_of(struct coll *coll, const struct operands *operands, size_t most)
{
    struct dt_buffer given = operands->given, result = operands->result;
    most = size_min(most, given.bytes);
    return (struct segments){
        .most = most,
        .given = coll_view(coll, given),
        .result = coll_view(coll, result),
        .in_room = given.layout ? coll_spare(coll, most) : NULL,
        .out_room = result.layout || !result.bytes ? coll_spare(coll, most) : NULL,
    };
}

bool segments_next(struct coll *coll, struct segments *segments)
{
    struct dt_buffer result = segments->result;
    if (segments->bytes)
        coll_unpack(coll, dt_view_part(result, segments->start, segments->bytes), segments->out);
    segments->start += segments->bytes;
    segments->bytes = size_min(segments->most, segments->given.bytes - segments->start);
    if (!segments->bytes)
        return false;

    struct dt_buffer given = dt_view_part(segments->given, segments->start, segments->bytes);
    if (given.layout)
        coll_copy(coll, dt_contiguous(segments->in_room, given.bytes), given);
    segments->in = given.layout ? segments->in_room : given.base;
    segments->out = result.layout || !result.bytes ? segments->out_room
                                                   : packed_at(result.base, segments->start);
    return true;
}
