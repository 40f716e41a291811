/* Tern's engine as a PML component of Open MPI: the state and the functions that its files share.
 * Functions that return int return what Open MPI expects: OMPI_SUCCESS or an error code. */
#ifndef TERN_OPENMPI_ADAPTER_H
#define TERN_OPENMPI_ADAPTER_H

#include "contrib/openmpi/host.h"
#include "opal/sys/lock.h"
#include "pml/pml.h"

extern struct adapter {
    struct pml *engine;
    struct lock lock; /* for the requests; taken before the engine's */
    struct request *idle_requests;
    bool ending;        /* Open MPI is destroying its objects, whoever holds them */
    bool has_left_jobs; /* it has let other jobs end, which its leftover requests may name */
    struct exchange exchange;
} adapter __attribute__((visibility("hidden")));

/* Returns the new count. Without threads it needs no atomic instruction. */
static ALWAYS_INLINE int adapter_add(atomic_int *count, int step)
{
    if (UNLIKELY(adapter.lock.enabled))
        return atomic_fetch_add_explicit(count, step, memory_order_acq_rel) + step;
    int sum = atomic_load_explicit(count, memory_order_relaxed) + step;
    atomic_store_explicit(count, sum, memory_order_relaxed);
    return sum;
}

/* Each of Open MPI's context ids takes two of the engine's contexts. The last two are reserved: one
 * for the component's barrier and farewells, and one for the summary and the trace. */
enum { ADAPTER_MAX_CONTEXT_ID = INT32_MAX - 1 };
static const uint32_t ADAPTER_OWN_CONTEXT = 2 * (ADAPTER_MAX_CONTEXT_ID + 1U);

/* A communicator's c_pml_comm. Open MPI leaves the type to the PML. */
struct mca_pml_comm_t {
    struct pml_group sources;
    struct mca_pml_comm_t *next_ended;
    bool is_mixed;             /* it has processes of other jobs */
    struct link in_intercomms; /* if it is a mixed intercommunicator */
    const ompi_group_t *remote_group;
    uint32_t context;
    int32_t count;
    uint32_t processes[]; /* by rank in the remote group */
};

/* The negative tags, which Open MPI uses for itself, have a context of their own, where
 * MPI_ANY_TAG cannot match them. */
static inline struct pml_envelope adapter_envelope(const ompi_communicator_t *comm, int source,
                                                   int tag)
{
    _Static_assert(MPI_ANY_SOURCE == MATCH_ANY && MPI_ANY_TAG == MATCH_ANY, "no translation");
    return (struct pml_envelope){comm->c_pml_comm->context + (tag < MPI_ANY_TAG), source, tag};
}

/* ---- component.c ---- */

/* Converts an error of the engine to an MPI error code. A code carries no message, so this prints
 * it. */
COLD int adapter_report(enum tern_status status);

/* ---- params.c ---- */

/* Registers the engine's parameters as MCA variables, and gives their values to the engine. False,
 * after a message, if one is bad. */
bool adapter_register_params(const mca_base_component_t *component);

/* The same for the modules that the job will use. */
bool adapter_register_module_params(const mca_base_component_t *component, struct exchange *job);

/* ---- exchange.c ---- */

enum tern_status adapter_open_exchange(struct exchange *exchange);
void adapter_close_exchange(struct exchange *exchange);

/* ---- progress.c ---- */

int adapter_progress(void);

/* ---- send.c and receive.c: the operations of Open MPI's pml.h ---- */

int adapter_send(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                 mca_pml_base_send_mode_t mode, ompi_communicator_t *comm);
int adapter_isend(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                  ompi_request_t **handle);
int adapter_isend_init(const void *buf, size_t count, ompi_datatype_t *type, int dest, int tag,
                       mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                       ompi_request_t **handle);

int adapter_recv(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                 ompi_communicator_t *comm, ompi_status_public_t *status);
int adapter_irecv(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                  ompi_communicator_t *comm, ompi_request_t **handle);
int adapter_irecv_init(void *buf, size_t count, ompi_datatype_t *type, int source, int tag,
                       ompi_communicator_t *comm, ompi_request_t **handle);

int adapter_iprobe(int source, int tag, ompi_communicator_t *comm, int *matched,
                   ompi_status_public_t *status);
int adapter_probe(int source, int tag, ompi_communicator_t *comm, ompi_status_public_t *status);
int adapter_improbe(int source, int tag, ompi_communicator_t *comm, int *matched,
                    struct ompi_message_t **handle, ompi_status_public_t *status);
int adapter_mprobe(int source, int tag, ompi_communicator_t *comm, struct ompi_message_t **handle,
                   ompi_status_public_t *status);
int adapter_imrecv(void *buf, size_t count, ompi_datatype_t *type, struct ompi_message_t **message,
                   ompi_request_t **handle);
int adapter_mrecv(void *buf, size_t count, ompi_datatype_t *type, struct ompi_message_t **message,
                  ompi_status_public_t *status);

#endif
