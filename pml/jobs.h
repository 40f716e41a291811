/* Processes of other jobs. They have indices from this job's size on, which mean nothing to another
 * process: see bml/process.h. Each call takes the engine's lock. */
#ifndef TERN_PML_JOBS_H
#define TERN_PML_JOBS_H

#include "bml/meeting.h"
#include "bml/port.h"

struct pml;

/* See bml/meeting.h. */
enum tern_status pml_meet(struct pml *engine, struct bml_meeting *meeting);
void pml_end_meeting(struct pml *engine, struct bml_meeting *meeting);

/* What all processes call a process. The job is 0 until this process has been in a meeting. */
struct pml_name {
    uint64_t job;
    uint32_t rank;
};
struct pml_name pml_name_of(struct pml *engine, uint32_t process);

/* An order of processes that all see alike. */
bool pml_precedes(struct pml *engine, uint32_t process, uint32_t other);

/* For a foreign process, what pml_hosts gives for the others: the index of the lowest rank that its
 * job has on its host. */
uint32_t pml_host_of(struct pml *engine, uint32_t process);

#endif
