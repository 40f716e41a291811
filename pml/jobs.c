#include "pml/jobs.h"

#include "bml/process.h"
#include "pml/base/engine.h"

enum tern_status pml_meet(struct pml *engine, struct bml_meeting *meeting)
{
    return bml_meet(&engine->bml, meeting);
}

void pml_end_meeting(struct pml *engine, struct bml_meeting *meeting)
{
    bml_end_meeting(&engine->bml, meeting);
}

struct pml_name pml_name_of(struct pml *engine, uint32_t process)
{
    pml_lock(engine);
    const struct bml_job *job = bml_job_of(&engine->bml, process);
    struct pml_name name = job ? (struct pml_name){job->id, process - job->first}
                               : (struct pml_name){engine->bml.processes.own_job, process};
    pml_unlock(engine);
    return name;
}

bool pml_precedes(struct pml *engine, uint32_t process, uint32_t other)
{
    if (!bml_is_foreign(&engine->bml, process) && !bml_is_foreign(&engine->bml, other))
        return process < other;
    struct pml_name a = pml_name_of(engine, process), b = pml_name_of(engine, other);
    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

uint32_t pml_host_of(struct pml *engine, uint32_t process)
{
    pml_lock(engine);
    const struct bml_job *job = bml_job_of(&engine->bml, process);
    uint32_t leader = job->first + job->ranks[process - job->first].leader;
    pml_unlock(engine);
    return leader;
}
