#ifndef TERN_OMPI_P2P_PROBE_H
#define TERN_OMPI_P2P_PROBE_H

/* For MPI_Finalize: discards the messages that were matched by a probe and never received, whose
 * senders could neither finish nor withdraw them. Their handles stay, for the report of leaks. */
void probe_drop_unreceived(void);

#endif
