#include "ompi/tools/launcher/other_mpi.h"

#include "ompi/tools/launcher/rank_setup.h"
#include "ompi/tools/launcher/report.h"
#include "opal/job/wire.h"
#include "opal/util/compiler.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* MPICH and its relatives load nothing that could speak for Tern. But they refuse a PMI_PORT with
 * no colon in it, and with the other two settings each version gets that far, and prints it. */
static const char *const mpich_refusal[][2] = {
    {"PMI_PORT", "(from Tern's mpirun) This program uses MPICH, which cannot join a job that was "
                 "started through PMIx. Add --launcher mpiexec.hydra to mpirun's options, or "
                 "rebuild the program with Tern's mpicc."},
    {"MPIR_CVAR_PMI_VERSION", "1"},
    {"PMI_DEBUG", "1"},
};

/* Intel MPI joins through PMIx if it is told to. */
static const char *const intel_pmix[][2] = {{"I_MPI_PMI", "pmix"},
                                            {"I_MPI_PMI_LIBRARY", "libpmix.so.2"}};

/* Sets all, unless the user has chosen any. */
static void set_together(const char *const settings[][2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (getenv(settings[i][0]))
            return;
    for (size_t i = 0; i < count; i++)
        rank_set_text(settings[i][0], settings[i][1]);
}

static void unset_together(const char *const settings[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = getenv(settings[i][0]);
        if (!value || strcmp(value, settings[i][1]) != 0)
            return;
    }
    for (size_t i = 0; i < count; i++)
        unsetenv(settings[i][0]);
}

/* See ompi/tools/guard/open_mpi_hook.c. This is the parameter's long name: Open MPI 5's PMIx takes
 * the usual one for its own, and complains of the directory. */
static void add_open_mpi_hook(void)
{
    static const char variable[] = "OMPI_MCA_opal_mca_base_component_path";
    static const char directory[] = TERN_MODULE_DIR "/guard";
    const char *others = getenv(variable);
    if (others && strstr(others, directory))
        return;
    if (!others)
        others = getenv("OMPI_MCA_mca_base_component_path");
    char *path =
        format_or_exit("%s:%s", directory, others ? others : "SYSTEM_DEFAULT:USER_DEFAULT");
    rank_set_text(variable, path);
    free(path);
}

void other_mpi_guard(uint32_t size)
{
    /* These are left over if a rank of another job runs this mpirun. */
    unsetenv(WIRE_JOINED_VARIABLE);
    unset_together(mpich_refusal, LENGTH_OF(mpich_refusal));
    unset_together(intel_pmix, LENGTH_OF(intel_pmix));
    if (size == 1)
        return;
    add_open_mpi_hook();
    if (getenv("PMI_FD")) /* all of MPICH's family speak PMI-1 */
        return;
    set_together(mpich_refusal, LENGTH_OF(mpich_refusal));
    set_together(intel_pmix, LENGTH_OF(intel_pmix));
}
