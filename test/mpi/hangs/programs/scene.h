/* What the programs of this directory share. Each plays the scene that its argument names. */
#ifndef TEST_MPI_HANGS_PROGRAMS_SCENE_H
#define TEST_MPI_HANGS_PROGRAMS_SCENE_H

#include <mpi.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { LONG = 1 << 20 };

static int rank, size;
static char buffer[LONG];

static inline void receive(int from, int tag)
{
    MPI_Recv(&(int){0}, 1, MPI_INT, from, tag, WORLD, MPI_STATUS_IGNORE);
}

static inline void send_to(int to, int tag)
{
    MPI_Send(&tag, 1, MPI_INT, to, tag, WORLD);
}

static inline MPI_Request post(int from, int tag)
{
    MPI_Request request;
    MPI_Irecv(buffer + tag * sizeof(int), 1, MPI_INT, from, tag, WORLD, &request);
    return request;
}

static inline pthread_t start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument) != 0)
        abort();
    return thread;
}

/* A file that has no name once it is open. Rank 0 may keep a descriptor of its own. */
static inline MPI_File open_scratch(int *descriptor)
{
    char name[] = "hangs-XXXXXX";
    int made = rank == 0 ? mkstemp(name) : -1;
    MPI_File file;
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    if (MPI_File_open(WORLD, name, MPI_MODE_RDWR, MPI_INFO_NULL, &file) != MPI_SUCCESS)
        abort();
    MPI_Barrier(WORLD);
    if (rank == 0)
        unlink(name);
    if (descriptor)
        *descriptor = made;
    return file;
}

struct scene {
    const char *name;
    void (*play)(void);
};
#define SCENE(function)                                                                            \
    {                                                                                              \
        .name = #function, .play = (function)                                                      \
    }

/* The list ends with a null name. A name that begins with "thread" gets MPI_THREAD_MULTIPLE. */
static inline int play(const struct scene *scene, int argc, char **argv)
{
    for (; argc == 2 && scene->name; scene++)
        if (strcmp(argv[1], scene->name) == 0) {
            bool threaded = strncmp(argv[1], "thread", 6) == 0;
            MPI_Init_thread(NULL, NULL, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                            &(int){0});
            MPI_Comm_rank(WORLD, &rank);
            MPI_Comm_size(WORLD, &size);
            scene->play();
            return MPI_Finalize();
        }
    fprintf(stderr, "usage: %s SCENE\n", argv[0]);
    return EXIT_FAILURE;
}

#endif
