#include "ompi/tools/launcher/rank_setup.h"

#include "ompi/tools/launcher/other_mpi.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Scripts name 3 to 9, and by habit 99, 100 or 200; bash keeps 255. */
enum { HIGH_DESCRIPTOR = 600 };

void rank_set_text(const char *variable, const char *text)
{
    if (setenv(variable, text, 1) != 0)
        report_fatal(EXIT_FAILURE, "cannot set %s: %s", variable, strerror(errno));
}

void rank_set_number(const char *variable, long number)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", number);
    rank_set_text(variable, text);
}

void rank_set_identity(uint32_t rank, uint32_t size, uint32_t local_rank, uint32_t local_size)
{
    rank_set_number("PMI_RANK", rank);
    rank_set_number("PMI_SIZE", size);
    /* Wrapper scripts that were written for Open MPI choose a GPU or a log's name by these. */
    rank_set_number("OMPI_COMM_WORLD_RANK", rank);
    rank_set_number("OMPI_COMM_WORLD_SIZE", size);
    rank_set_number("OMPI_COMM_WORLD_LOCAL_RANK", local_rank);
    rank_set_number("OMPI_COMM_WORLD_NODE_RANK", local_rank);
    rank_set_number("OMPI_COMM_WORLD_LOCAL_SIZE", local_size);
    /* And those for MPICH and Intel MPI by these. */
    rank_set_number("MPI_LOCALRANKID", local_rank);
    rank_set_number("MPI_LOCALNRANKS", local_size);
    other_mpi_guard(size);
}

int rank_move_descriptor(int descriptor)
{
    int moved = -1;
    /* The limit on descriptors may be lower. */
    for (int least = HIGH_DESCRIPTOR; moved < 0 && least > STDERR_FILENO; least /= 2)
        moved = fcntl(descriptor, F_DUPFD, least);
    if (moved >= 0)
        close(descriptor);
    return moved;
}

/* It goes first, and passes small allocations on to any allocator that the user preloads. */
static void preload_heap(void)
{
    static const char library[] = TERN_MODULE_DIR "/libtern_heap.so";
    const char *others = getenv("LD_PRELOAD");
    if (others && strncmp(others, library, strlen(library)) == 0)
        return;
    char *list = others && *others ? format_or_exit("%s:%s", library, others)
                                   : format_or_exit("%s", library);
    rank_set_text("LD_PRELOAD", list);
    free(list);
}

void rank_exec(char **arguments)
{
    if (settings_is_on("mpi_shared_heap"))
        preload_heap();
    execvp(arguments[0], arguments);
    /* Other launchers look in the working directory too, and job scripts rely on it. */
    if (errno == ENOENT && !strchr(arguments[0], '/'))
        execv(arguments[0], arguments);
}
