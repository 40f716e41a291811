#include "btl/sm/method.h"

enum { SMALLEST_CLASS = 32 << 10 };

/* A trial takes a few batches, since the first finds the buffers in the wrong core's cache. Work is
 * counted in messages. */
static const struct estimator_rules rules = {
    .trial_length = 3, .wins_needed = 1, .patience = 2500, .patience_in_doubt = 2500};

/* A copy has to win clearly, since it also holds up whatever else the sender has to do, which the
 * receiver's clock does not show. */
static const float COPY_HANDICAP = 1.125F;

void sm_methods_init(struct sm_methods *methods)
{
    *methods = (struct sm_methods){0};
    for (size_t i = 0; i < SM_SIZE_CLASSES; i++)
        methods->classes[i].batches.estimator =
            estimator_among(1U << BTL_BY_COPY | 1U << BTL_BY_RDMA, &rules);
}

static struct sm_size_class *class_of(struct sm_methods *methods, size_t bytes)
{
    size_t index = 0;
    for (size_t limit = SMALLEST_CLASS; bytes > limit && index + 1 < SM_SIZE_CLASSES; limit *= 4)
        index++;
    return &methods->classes[index];
}

enum btl_method sm_methods_choose(struct sm_methods *methods, size_t bytes)
{
    return batches_begin(&class_of(methods, bytes)->batches);
}

enum btl_method sm_methods_advise(struct sm_methods *methods, size_t bytes)
{
    struct sm_size_class *class = class_of(methods, bytes);
    bool had_news = class->has_news;
    class->has_news = false;
    return class->batches.under_way ? class->batches.latest
           : had_news               ? estimator_peek(&class->batches.estimator)
                                    : BTL_ANY_METHOD;
}

void sm_methods_record(struct sm_methods *methods, enum btl_method method, size_t bytes,
                       uint64_t began, uint64_t finished)
{
    struct sm_size_class *class = class_of(methods, bytes);
    /* Messages from one peer take turns, so time spent behind another is not this one's. */
    float nanoseconds = (float)(finished - size_max(began, methods->last_finish) + 1);
    methods->last_finish = finished;
    class->has_news = true;
    batches_end(&class->batches, method, bytes,
                nanoseconds * (method == BTL_BY_COPY ? COPY_HANDICAP : 1));
}
