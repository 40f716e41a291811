/* Dynamic processes: spawning, ports and published names. This is what ompi/runtime/ needs of them.
 */
#ifndef TERN_OMPI_DPM_DPM_H
#define TERN_OMPI_DPM_DPM_H

/* In a spawned job, connects to the parents. Collective over the job, once the rest of MPI works.
 */
int dpm_open(void);

/* Closes the ports that the program has left open. */
void dpm_close(void);

#endif
