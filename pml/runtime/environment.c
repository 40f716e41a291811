#include "opal/param/sources.h"
#include "pml/pml.h"

#include <stdlib.h>
#include <string.h>

/* Tern's mpirun has set these already. Under another launcher, this is the first chance. */
static enum tern_status set_missing_variables(void)
{
    const struct param_entry *variable = NULL;
    enum tern_status status = param_variables(&variable);
    for (; status == TERN_OK && variable; variable = variable->next) {
        size_t length = strcspn(variable->name, "=");
        char *name = strndup(variable->name, length);
        if (!name || (variable->name[length] && setenv(name, variable->name + length + 1, 0) != 0))
            status = status_fail(TERN_NO_MEMORY, "out of memory");
        free(name);
    }
    return status;
}

/* An MPI program that this one starts would otherwise write over its trace. */
static enum tern_status keep_trace_from_children(void)
{
    static const struct param trace = {"pml_trace_file", PARAM_TEXT, .fallback = ""};
    const char *source, *path = param_text(&trace, &source);
    if (*path && (!param_override(trace.name, path, source) ||
                  setenv(PARAM_PREFIX "pml_trace_file", "", 1) != 0))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    return TERN_OK;
}

enum tern_status pml_prepare_environment(void)
{
    enum tern_status status = set_missing_variables();
    return status == TERN_OK ? keep_trace_from_children() : status;
}
