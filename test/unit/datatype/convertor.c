/* Packing, unpacking and addresses, against the model. */
#include "test/unit/datatype/model.h"

enum { CUT_MAX = 400 };

static void check_range(const struct sample *sample, size_t from, size_t bytes)
{
    char stream[MODEL_MAX + 2];
    memset(stream, 0, bytes + 2);
    dt_pack(&sample->buffer, from, stream + 1, bytes);
    EXPECT(!stream[0] && !stream[bytes + 1], "%zu bytes from %zu overran", bytes, from);
    for (size_t i = 0; i < bytes; i++)
        EXPECT(stream[i + 1] == sample->memory[sample->at[from + i]],
               "byte %zu of %zu bytes from %zu", i, bytes, from);
}

static void check_cuts(const struct sample *sample)
{
    size_t bytes = sample->buffer.bytes, step = bytes <= CUT_MAX ? 1 : bytes / 16 + 1;
    for (size_t cut = 0; cut <= bytes; cut += step) {
        check_range(sample, 0, cut);
        check_range(sample, cut, bytes - cut);
    }
}

static void pack_all(void)
{
    for_each_sample(check_cuts);
}

static void a_stream_cut_at_any_offset_packs_the_models_bytes(void **state)
{
    (void)state;
    with_every_kernel_set(pack_all);
}

static void check_shuffled(const struct sample *sample)
{
    if (sample->overlaps)
        return;
    size_t bytes = sample->buffer.bytes, count = 0;
    struct dt_block pieces[MODEL_MAX];
    ptrdiff_t longest = (ptrdiff_t)1 << draw(0, 13);
    for (size_t at = 0; at < bytes; count++) {
        struct dt_block piece = {(ptrdiff_t)at, size_min((size_t)draw(1, longest), bytes - at)};
        ptrdiff_t other = draw(0, (ptrdiff_t)count);
        pieces[count] = piece;
        pieces[count] = pieces[other];
        pieces[other] = piece;
        at += piece.size;
    }
    char *stream = scribbled(bytes), *expected = calloc(sample->span + 1, 1);
    EXPECT(expected, "%zu bytes", sample->span);
    for (size_t i = 0; i < bytes; i++)
        expected[sample->at[i]] = stream[i];
    for (size_t i = 0; i < count; i++)
        dt_unpack(&sample->buffer, (size_t)pieces[i].offset, stream + pieces[i].offset,
                  pieces[i].size);
    EXPECT(memcmp(sample->memory, expected, sample->span) == 0, "%zu pieces", count);
    free(stream);
    free(expected);
}

static void unpack_all(void)
{
    for_each_sample(check_shuffled);
}

static void shuffled_pieces_unpack_to_the_models_bytes_and_no_others(void **state)
{
    (void)state;
    with_every_kernel_set(unpack_all);
}

static void check_addresses(const struct sample *sample)
{
    const struct dt_buffer *buffer = &sample->buffer;
    if (!buffer->bytes)
        return;
    struct iovec hull = dt_hull(buffer), segments[5];
    EXPECT_EQUAL(hull.iov_base, sample->memory);
    EXPECT_EQUAL(hull.iov_len, sample->span);
    size_t from = (size_t)draw(0, (ptrdiff_t)buffer->bytes - 1), blocks = 1;
    for (size_t at = from, end = (size_t)draw((ptrdiff_t)from, (ptrdiff_t)buffer->bytes);
         at < end;) {
        size_t count = (size_t)draw(1, LENGTH_OF(segments));
        size_t stop = at + dt_segments(buffer, at, end - at, segments, &count);
        EXPECT(stop > at && stop <= end, "from %zu to %zu, but got to %zu", at, end, stop);
        for (size_t i = 0; i < count; i++) {
            EXPECT(at == from || sample->at[at] != sample->at[at - 1] + 1, "split at %zu", at);
            for (size_t k = 0; k < segments[i].iov_len; k++)
                EXPECT_EQUAL((char *)segments[i].iov_base + k, sample->memory + sample->at[at++]);
        }
        EXPECT_EQUAL(at, stop);
    }
    for (size_t i = 0; i < buffer->bytes; i++) {
        EXPECT_EQUAL(address_add(buffer->base, dt_locate(buffer->layout, i).offset),
                     sample->memory + sample->at[i]);
        blocks += i && sample->at[i] != sample->at[i - 1] + 1;
    }
    size_t mean = dt_mean_block(buffer);
    EXPECT(mean >= 1 && mean <= buffer->bytes / blocks, "%zu with %zu blocks", mean, blocks);
}

static void segments_hull_and_index_give_the_models_addresses(void **state)
{
    (void)state;
    for_each_sample(check_addresses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_cut_at_any_offset_packs_the_models_bytes),
        cmocka_unit_test(shuffled_pieces_unpack_to_the_models_bytes_and_no_others),
        cmocka_unit_test(segments_hull_and_index_give_the_models_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
