/* What the tests of dynamic processes share. A case spawns its own program with its own name, so it
 * begins by asking whether it is a child. */
#ifndef TEST_MPI_DPM_JOBS_H
#define TEST_MPI_DPM_JOBS_H

#include "test/support/harness.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline char *own_program(void)
{
    static _Thread_local char path[PATH_MAX];
    CHECK(realpath("/proc/self/exe", path), "no /proc/self/exe");
    return path;
}

static inline MPI_Comm parent_or_null(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent;
}

static inline MPI_Comm spawn_case(const char *name, int count, MPI_Comm comm)
{
    MPI_Comm children;
    char *arguments[] = {(char *)name, NULL};
    MPI_Comm_spawn(own_program(), arguments, count, MPI_INFO_NULL, 0, comm, &children,
                   MPI_ERRCODES_IGNORE);
    return children;
}

/* The intercommunicator between this job and that many children, at both ends. */
static inline MPI_Comm family(const char *name, int children, bool *is_child)
{
    MPI_Comm parent = parent_or_null();
    *is_child = parent != MPI_COMM_NULL;
    return *is_child ? parent : spawn_case(name, children, MPI_COMM_WORLD);
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline int peers_of(MPI_Comm comm)
{
    int is_inter, size;
    MPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &size);
    return size;
}

static inline unsigned char byte_of(int from, int to, size_t at)
{
    return (unsigned char)((size_t)from * 31 + (size_t)to * 7 + at + at / 251);
}

/* Every process sends that much to every peer, and checks what it gets. */
static inline void exchange_with_all(MPI_Comm comm, size_t bytes)
{
    int rank = rank_in(comm), peers = peers_of(comm);
    unsigned char *out = test_alloc((size_t)peers * bytes), *in = test_alloc((size_t)peers * bytes);
    MPI_Request *requests = test_alloc(2 * (size_t)peers * sizeof(MPI_Request));
    for (int peer = 0; peer < peers; peer++) {
        size_t start = (size_t)peer * bytes;
        for (size_t at = 0; at < bytes; at++)
            out[start + at] = byte_of(rank, peer, at);
        MPI_Isend(out + start, (int)bytes, MPI_BYTE, peer, 7, comm, &requests[peer]);
        MPI_Irecv(in + start, (int)bytes, MPI_BYTE, peer, 7, comm, &requests[peers + peer]);
    }
    MPI_Waitall(2 * peers, requests, MPI_STATUSES_IGNORE);
    for (int peer = 0; peer < peers; peer++)
        for (size_t at = 0; at < bytes; at++)
            CHECK(in[(size_t)peer * bytes + at] == byte_of(peer, rank, at),
                  "byte %zu of %zu from rank %d is wrong", at, bytes, peer);
    free(requests);
    free(in);
    free(out);
}

static inline void try_out(MPI_Comm comm)
{
    exchange_with_all(comm, 5);
    exchange_with_all(comm, 300000);
    int rank = rank_in(comm), sum = -1, peers = peers_of(comm);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(sum, peers * (peers - 1) / 2);
}

static inline int count_entries(const char *directory)
{
    DIR *stream = opendir(directory);
    int count = 0;
    CHECK(stream, "cannot list %s", directory);
    while (readdir(stream))
        count++;
    closedir(stream);
    return count;
}

#endif
