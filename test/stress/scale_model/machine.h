/* A pretended job on many hosts, any of whose ranks this process can become. */
#ifndef TEST_STRESS_SCALE_MODEL_MACHINE_H
#define TEST_STRESS_SCALE_MODEL_MACHINE_H

#include <stddef.h>
#include <stdint.h>

enum layout {
    BY_SLOT,
    BY_NODE,
    UNEVEN, /* by slot, on hosts that have in turn a quarter fewer and a quarter more ranks */
};

extern struct machine {
    int hosts, ranks;
    uint32_t *host_of;  /* by rank */
    uint32_t *members;  /* the ranks, sorted by host */
    int *starts;        /* where each host's are among those, and the end */
    size_t table_bytes; /* the most that the library has allocated for one rank's placement */
} machine;

/* The library reads its parameters as usual. Nothing is ever freed. */
void machine_open(int hosts, int ranks_per_host, enum layout layout);

/* Makes that the rank of this process in MPI_COMM_WORLD. */
void machine_become(int rank);

#endif
