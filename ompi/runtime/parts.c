#include "ompi/runtime/parts.h"

#include "ompi/coll/rules.h"
#include "ompi/coll/scratch.h"
#include "ompi/coll/tag.h"
#include "ompi/comm/comm.h"
#include "ompi/construct/mailbox.h"
#include "ompi/core/info.h"
#include "ompi/core/memory.h"
#include "ompi/core/params.h"
#include "ompi/diagnosis/diagnosis.h"
#include "ompi/dpm/dpm.h"
#include "ompi/io/io.h"
#include "ompi/mpit/attach.h"
#include "ompi/osc/osc.h"
#include "ompi/p2p/bsend.h"
#include "ompi/p2p/pairing.h"
#include "ompi/request/request.h"
#include "ompi/type/type.h"
#include "opal/accelerator/accelerator.h"
#include "opal/param/names.h"
#include "opal/util/output.h"
#include "pml/runtime/users.h"

static void warn_once_for_the_job(const char *line)
{
    output_warning(0, "%s", line);
}

static enum tern_status open_engine(void)
{
    bool is_prepared = pml_prepare_environment() == TERN_OK;
    accelerator_open();
    enum tern_status status = job_join(&runtime.job);
    /* Hydra ends the job for a rank's failure only once that rank has joined. */
    if (status == TERN_OK && !is_prepared)
        status = pml_prepare_environment();
    if (status == TERN_OK && runtime.job->exchange.rank == 0)
        param_report_unknown(library_param_table, pml_module_param_table, warn_once_for_the_job);
    if (status == TERN_OK)
        status = param_check(library_param_table);
    if (status == TERN_OK)
        status = param_read(library_param_table(0), &runtime.settings);
    if (status == TERN_OK)
        status = rules_publish();
    if (status == TERN_OK)
        status = pml_open_with_client(&runtime.job->exchange, runtime.threaded, &osc_client,
                                      &runtime.engine);
    return status;
}

int parts_open(bool threaded)
{
    runtime.threaded = threaded;
    diagnosis_begin_init();
    enum tern_status status = open_engine();
    if (status != TERN_OK)
        return error_class_of(status);
    int error = rules_open();
    if (error)
        return error;
    accelerator_ignore_own_libraries();
    pml_set_sequence(runtime.engine, &coll_sequence);
    osc_show_operations();
    alloc_mem_open();
    request_open();
    bsend_follow_thread_level();
    error = type_open();
    if (!error)
        error = comm_open();
    if (!error)
        error = info_open(comm_world.size);
    if (!error)
        error = diagnosis_open();
    if (!error)
        error = mpit_attach();
    if (!error && (status = pml_start_background(runtime.engine)) != TERN_OK)
        error = error_class_of(status);
    return error ? error : dpm_open();
}

void parts_admit_threads(void)
{
    runtime.threaded = true;
    pml_admit_threads(runtime.engine);
    request_follow_thread_level();
    bsend_follow_thread_level();
    mpit_admit_threads();
}

void parts_begin_close(void)
{
    io_begin_close();
    osc_begin_close();
    pml_drop_taken(runtime.engine);
}

void parts_close(void)
{
    dpm_close();
    io_close();
    pairing_leave_comm(NULL);
    diagnosis_close();
    mpit_detach();
    pml_close(runtime.engine);
    request_drop_detached();
    accelerator_close();
    runtime.engine = NULL;
    bsend_close();
    mailbox_close();
    comm_close();
    scratch_close();
    rules_close();
    type_close();
    attribute_close();
    info_close();
    request_close();
    job_leave(runtime.job);
    runtime.job = NULL;
}
