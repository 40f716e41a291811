/* Registers each of the engine's parameters as Open MPI's pml_tern_NAME, without any pml_ob1_
 * prefix.
 *
 * On its own, the engine also reads OMPI_MCA_NAME. Here that variable is meant for ob1 or for Open
 * MPI's BTLs, and its value may mean nothing to Tern, so it is ignored. */
#include "contrib/openmpi/adapter.h"

#include "opal/util/prefix.h"

#include <ompi/runtime/mpiruntime.h>
#include <opal/mca/base/mca_base_var.h>

/* A site's choice of networks and ports applies to any PML. */
static bool is_site_rule(const char *name)
{
    return BEGINS_WITH(name, "btl_tcp_if_", "btl_tcp_port_", "btl_tcp_disable_");
}

/* Open MPI does the waiting and owns the handles, and buffers are taken for host memory. */
static bool has_no_effect(const char *name)
{
    return BEGINS_WITH(name, "mpi_", "pml_detect_deadlock", "pml_stall_timeout", "accelerator",
                       "pml_report_after", "btl_cuda_");
}

/* The value of one of Open MPI's own MCA variables; null if it has its default. */
static const char *hosts_value(const char *name, char number[16])
{
    const mca_base_var_t *variable;
    void *value = NULL;
    mca_base_var_source_t source;
    int index;
    if (mca_base_var_find_by_name(name, &index) || mca_base_var_get(index, &variable) ||
        mca_base_var_get_value(index, &value, &source, NULL) || !value ||
        source == MCA_BASE_VAR_SOURCE_DEFAULT)
        return NULL;
    if (variable->mbv_type == MCA_BASE_VAR_TYPE_STRING)
        return *(const char *const *)value;
    snprintf(number, 16, "%d", *(const int *)value);
    return number;
}

/* Open MPI keeps the address of each variable's storage for as long as it likes, so these are never
 * freed. */
static struct stored_text {
    struct stored_text *next;
    char *text;
} * stored_texts;

static enum tern_status register_param(const mca_base_component_t *component,
                                       const struct param *param)
{
    static const char ob1[] = "pml_ob1_";
    const char *name = param->name + (BEGINS_WITH(param->name, ob1) ? strlen(ob1) : 0);
    const char *source, *engines = param_text(param, &source), *initial = engines;
    char number[16], help[STATUS_TEXT_MAX], full_name[128];
    const char *sites = is_site_rule(name) ? hosts_value(name, number) : NULL;
    if (sites && strcmp(source, "default") == 0)
        initial = sites;
    if (!is_site_rule(name) && BEGINS_WITH(source, "OMPI_MCA_"))
        initial = param_default(param);
    const char *choices = param->type == PARAM_CHOICE ? param->choices : "";
    snprintf(help, sizeof help, "%s%s%s%s", has_no_effect(name) ? "No effect in Open MPI. " : "",
             param->help, *choices ? " One of: " : "", choices);
    snprintf(full_name, sizeof full_name, "pml_tern_%s", name);

    struct stored_text *stored = malloc(sizeof *stored);
    if (!stored)
        return status_fail(TERN_NO_MEMORY, "out of memory");
    *stored = (struct stored_text){stored_texts, (char *)initial};
    stored_texts = stored;
    int index = mca_base_component_var_register(component, name, help, MCA_BASE_VAR_TYPE_STRING,
                                                NULL, 0, 0, OPAL_INFO_LVL_1,
                                                MCA_BASE_VAR_SCOPE_READONLY, &stored->text);
    mca_base_var_source_t origin;
    if (index < 0 || mca_base_var_get_value(index, NULL, &origin, NULL))
        return status_fail(TERN_FAILED, "cannot register parameter %s", full_name);

    const char *text = stored->text ? stored->text : "";
    if (has_no_effect(name) && strcmp(text, initial) != 0)
        fprintf(stderr, "pml tern: %s has no effect in Open MPI\n", full_name);
    struct param renamed = *param;
    renamed.name = full_name;
    enum tern_status status = param_parse(&renamed, text, &(max_align_t){0});
    bool is_set = origin != MCA_BASE_VAR_SOURCE_DEFAULT || strcmp(text, engines) != 0;
    if (status == TERN_OK && is_set && !param_override(param->name, text, full_name))
        return status_fail(TERN_NO_MEMORY, "out of memory");
    return status;
}

/* Registers the rest even after a bad value. */
static bool register_table(const mca_base_component_t *component, const struct param_table *table)
{
    bool valid = true;
    for (size_t i = 0; i < table->count; i++)
        if (register_param(component, &table->params[i]) != TERN_OK) {
            fprintf(stderr, "pml tern: %s\n", status_text());
            valid = false;
        }
    return valid;
}

/* Loading a module is slow, and its library takes over signals. Every job comes here, whatever its
 * PML, so only a tool that lists parameters loads them all. */
static bool has_all_modules;

bool adapter_register_params(const mca_base_component_t *component)
{
    bool valid = true;
    const struct param_table *table;
    for (size_t index = 0; (table = pml_param_table(index)); index++)
        valid &= register_table(component, table);
    has_all_modules = ompi_mpi_state == OMPI_MPI_STATE_NOT_INITIALIZED;
    for (size_t index = 0; has_all_modules && (table = pml_module_param_table(index)); index++)
        valid &= register_table(component, table);
    return valid;
}

bool adapter_register_module_params(const mca_base_component_t *component, struct exchange *job)
{
    bool valid = true;
    const struct param_table *table;
    for (size_t index = 0; !has_all_modules && (table = pml_chosen_module_param_table(job, index));
         index++)
        valid &= register_table(component, table);
    return valid;
}
