/* Receives whose source is lost, in a job of one that knows of other jobs. */
#include "pml/liveness.h"

#include "bml/process.h"
#include "opal/job/job.h"
#include "pml/base/engine.h"
#include "pml/pml.h"
#include "test/unit/unit.h"

struct one_source {
    struct pml_group group;
    uint32_t process;
};

static bool process_of(const struct pml_group *group, int32_t source, uint32_t *process)
{
    *process = ((const struct one_source *)group)->process;
    return source == 0;
}

/* No junction leads to the job, so the attempt counts as a loss. */
static void lose(struct pml *engine, const struct bml_job *job)
{
    assert_int_equal(bml_connect(&engine->bml, job->first)->status, TERN_UNREACHABLE);
    assert_int_equal(engine->bml.liveness.losses, 1);
}

static void a_loss_is_noticed_after_an_earlier_one_is_forgotten(void **state)
{
    (void)state;
    struct job *job = NULL;
    struct pml *engine = NULL;
    assert_int_equal(job_join(&job), TERN_OK);
    assert_int_equal(pml_open(&job->exchange, false, &engine), TERN_OK);
    struct bml_job *earlier = bml_add_job(&engine->bml, 2, 1);
    struct bml_job *later = bml_add_job(&engine->bml, 4, 1);
    lose(engine, earlier);
    liveness_client.check_liveness(&engine->bml);

    const struct one_source source = {{.process_of = process_of}, later->first};
    const struct dt_buffer nothing = dt_contiguous(NULL, 0);
    struct pml_request receive = {0};
    pml_receive(engine, &receive, &source.group, (struct pml_envelope){0}, &nothing);
    bml_remove_job(&engine->bml, earlier);
    lose(engine, later);
    assert_false(pml_is_done(&receive));

    liveness_client.check_liveness(&engine->bml);
    assert_true(pml_is_done(&receive));
    assert_int_equal(receive.result.status, TERN_UNREACHABLE);
    pml_close(engine);
    job_leave(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_is_noticed_after_an_earlier_one_is_forgotten)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
