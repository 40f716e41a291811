/* Included ahead of any MPI program, this makes its MPI_COMM_WORLD a communicator of several jobs:
 * the one that was started, and one more for each number in TERN_TEST_JOBS, which gives its size.
 */
#ifndef TEST_MPI_DPM_MERGED_WORLD_H
#define TEST_MPI_DPM_MERGED_WORLD_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((weak)) MPI_Comm merged_world = MPI_COMM_WORLD;

static inline MPI_Comm spawn_same_command(int count)
{
    static char line[4096];
    char *words[64] = {0};
    FILE *file = fopen("/proc/self/cmdline", "re");
    size_t length = file ? fread(line, 1, sizeof line - 1, file) : 0;
    for (size_t at = 0, word = 0; at < length && word < 63; at += strlen(line + at) + 1)
        words[word++] = line + at;
    if (file)
        fclose(file);
    MPI_Comm children;
    MPI_Comm_spawn(words[0], words + 1, count, MPI_INFO_NULL, 0, merged_world, &children,
                   MPI_ERRCODES_IGNORE);
    return children;
}

static inline void merge_into_world(MPI_Comm inter, int is_child)
{
    MPI_Comm earlier = merged_world;
    MPI_Intercomm_merge(inter, is_child, &merged_world);
    MPI_Comm_free(&inter);
    if (earlier != MPI_COMM_WORLD)
        MPI_Comm_free(&earlier);
}

static inline int start_merged_world(int *argc, char ***argv, int required, int *provided)
{
    MPI_Comm parent;
    int size, spawned = 0;
    MPI_Init_thread(argc, argv, required, provided);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Bcast(&spawned, 1, MPI_INT, 0, parent);
        merge_into_world(parent, 1);
    }
    char *next = getenv("TERN_TEST_JOBS");
    for (int job = 1, rank; next && (size = (int)strtol(next, &next, 10)); job++) {
        if (job <= spawned)
            continue;
        MPI_Comm children = spawn_same_command(size);
        MPI_Comm_rank(merged_world, &rank);
        MPI_Bcast(&job, 1, MPI_INT, rank ? MPI_PROC_NULL : MPI_ROOT, children);
        merge_into_world(children, 0);
    }
    return MPI_Comm_set_name(merged_world, "MPI_COMM_WORLD");
}

#undef MPI_COMM_WORLD
#define MPI_COMM_WORLD merged_world
#define MPI_Init_thread start_merged_world
#define MPI_Init(argc, argv) start_merged_world(argc, argv, MPI_THREAD_SINGLE, &(int){0})

#endif
