#include "ompi/tools/info/parameters.h"

#include "bml/backoff.h"
#include "bml/survey.h"
#include "ompi/core/params.h"
#include "ompi/tools/info/json.h"
#include "opal/param/names.h"
#include "opal/param/sources.h"
#include "opal/param/value.h"
#include "opal/util/escape.h"
#include "pml/pml.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

struct text {
    char text[32];
};

static void print_allowed(const struct param *param)
{
    switch (param->type) {
    case PARAM_SIZE:
    case PARAM_SECONDS:
    case PARAM_MICROSECONDS:
        fputs(param_format_number(param, param->min).text, stdout);
        if (param->max >= SIZE_MAX / 2)
            fputs(" or more", stdout);
        else
            printf(" to %s", param_format_number(param, param->max).text);
        break;
    case PARAM_BOOL:
        fputs("true, false", stdout);
        break;
    case PARAM_CHOICE:
        for (const char *at = param->choices; *at; at++)
            printf(*at == ',' ? "%c " : "%c", *at);
        break;
    case PARAM_TEXT:
        fputs("text", stdout);
        break;
    }
}

static void complain(const char *line)
{
    fflush(stdout);
    fprintf(stderr, "tern_info: %s\n", ESCAPED(line));
}

static struct text choice_at(const char *choices, int position)
{
    while (position-- > 0)
        choices += strcspn(choices, ",") + 1;
    struct text choice;
    snprintf(choice.text, sizeof choice.text, "%.*s", (int)strcspn(choices, ","), choices);
    return choice;
}

static void print_json(const struct param *param, const char *text, const char *requested,
                       const char *source)
{
    static const char *const types[] = {
        [PARAM_SIZE] = "size", [PARAM_BOOL] = "bool",       [PARAM_CHOICE] = "choice",
        [PARAM_TEXT] = "text", [PARAM_SECONDS] = "seconds", [PARAM_MICROSECONDS] = "microseconds"};
    union param_value value;
    json_open(param->name, '{');
    json_text("type", types[param->type]);
    if (param_in_force(param, &value) != TERN_OK)
        json_null("value");
    else if (param_is_number(param))
        json_number("value", value.number);
    else if (param->type == PARAM_BOOL)
        json_bool("value", value.truth);
    else if (param->type == PARAM_CHOICE)
        json_text("value", choice_at(param->choices, value.choice).text);
    else
        json_text("value", text);
    json_text("text", text);
    json_text("requested", requested);
    json_text("source", source);
    json_text("default", param_default(param));
    if (param_is_number(param)) {
        json_number("min", param->min);
        json_number("max", param->max);
    } else if (param->type == PARAM_CHOICE) {
        json_text("choices", param->choices);
    }
    json_text("help", param->help ? param->help : "");
    json_close('}');
}

/* The text as the user wrote it, unless a module has adjusted the number. */
static const char *text_in_force(const struct param *param, const char *requested,
                                 struct param_number_text *formatted)
{
    union param_value set, used;
    if (!param_is_number(param) || param_parse(param, requested, &set) != TERN_OK ||
        param_in_force(param, &used) != TERN_OK || set.number == used.number)
        return requested;
    *formatted = param_format_number(param, used.number);
    return formatted->text;
}

/* Returns whether MPI_Init would accept the value. */
static bool print_in_force(const struct param *param, enum form form)
{
    struct param_number_text formatted;
    const char *source, *requested = param_text(param, &source);
    const char *text = text_in_force(param, requested, &formatted);
    if (form == FORM_JSON) {
        print_json(param, text, requested, source);
    } else if (form == FORM_VALUE) {
        puts(text);
    } else {
        printf("  %s = %s (%s)\n", param->name, ESCAPED(text), ESCAPED(source));
        if (text != requested)
            printf("      Adjusted from %s.\n", requested);
        printf("      %s\n      Allowed: ", param->help ? param->help : "");
        print_allowed(param);
        putchar('\n');
    }
    struct param alone = *param;
    alone.offset = 0;
    if (param_read(&(struct param_table){&alone, 1}, &(max_align_t){0}) == TERN_OK)
        return true;
    complain(status_text());
    return false;
}

/* The built-in tables, and then those of the modules. Null past the last. */
static const struct param_table *table_at(size_t index)
{
    size_t built_in = 0;
    while (library_param_table(built_in))
        built_in++;
    return index < built_in ? library_param_table(index) : pml_module_param_table(index - built_in);
}

/* ---- The reference page ---- */

static const char reference_opening[] =
    "# Parameters\n\n"
    "[tuning.md](tuning.md) says how to set these, and `tern_info` prints the values in force.\n"
    "In a number, `k`, `m` and `g` are powers of 1024; in a time, `m` is minutes.\n\n"
    "`tern_info --markdown` generates this page, less any module that was not built.\n";

static const char reference_closing[] =
    "\n## Parameters that mpirun interprets\n\n"
    "| Name | Meaning |\n"
    "|---|---|\n"
    "| `mca_base_envar_file_prefix` | Given by `--mca`, the same as `--tune`. |\n"
    "| `plm_NAME`, `oob_NAME` | Given by `--mca`, passed to Open MPI's launcher in a job on "
    "[several hosts](running.md#several-hosts). |\n"
    "\n## In the Open MPI component\n\n"
    "Under [`--mca pml tern`](open-mpi.md#parameters), each parameter of the engine and its\n"
    "transports is named `pml_tern_NAME`, without any leading `pml_ob1_`: `pml_tern_protocol`,\n"
    "`pml_tern_btl`. The component has no others. These have no effect there: `mpi_*`,\n"
    "`accelerator*`, `btl_cuda_*`, `pml_detect_deadlock`, `pml_stall_timeout` and\n"
    "`pml_report_after`.\n";

/* A parameter belongs to the first section whose pattern matches its name. */
static const struct section {
    const char *title, *pattern;
} sections[] = {
    {"Protocols", "pml_ob1_*"},
    {"Collectives", "coll_*"},
    {"Communicators", "mpi_comm_*"},
    {"Memory", "mpi_@(alloc_mem|shared_heap)*"},
    {"Waiting", "mpi_@(spin|yield)_*"},
    {"Diagnosing and observing", "@(pml|mpi)_*"},
    {"Choosing transports", "btl?(_base_*)"},
    {"Within a host: self and sm", "btl_@(self|sm)_*"},
    {"TCP", "btl_tcp_*"},
    {"libfabric: the ofi module", "btl_ofi_*"},
    {"UCX: the uct module", "btl_uct_*"},
    {"GPUs", "@(accelerator|btl_cuda_)*"},
    {"Environment variables for the ranks", "mca_base_env_*"},
    {"Others", "*"},
};

static const struct section *section_of(const struct param *param)
{
    const struct section *section = sections;
    while (fnmatch(section->pattern, param->name, FNM_EXTMATCH) != 0)
        section++;
    return section;
}

static const struct param_table *reference_table_at(size_t index)
{
    return index == 0 ? &param_env_list_table : table_at(index - 1);
}

/* A module is found twice if it is both in btl_base_module_path and installed. */
static bool repeats_earlier_table(size_t index)
{
    const struct param_table *table = reference_table_at(index);
    while (table->count && index-- > 0) {
        const struct param_table *earlier = reference_table_at(index);
        if (earlier->count && strcmp(earlier->params->name, table->params->name) == 0)
            return true;
    }
    return false;
}

static void print_row(const struct param *param)
{
    printf(*param->fallback ? "| `%s` | `%s` | " : "| `%s` | %s | ", param->name, param->fallback);
    print_allowed(param);
    printf(" | %s |\n", param->help ? param->help : "");
}

/* Returns the number of rows. */
static size_t print_section(const struct section *section, const char *filter)
{
    size_t rows = 0;
    const struct param_table *table;
    for (size_t index = 0; (table = reference_table_at(index)); index++) {
        if (repeats_earlier_table(index))
            continue;
        for (size_t i = 0; i < table->count; i++) {
            const struct param *param = &table->params[i];
            if (section_of(param) != section || !strstr(param->name, filter))
                continue;
            if (rows++ == 0)
                printf("\n## %s\n\n| Name | Default | Allowed | Meaning |\n|---|---|---|---|\n",
                       section->title);
            print_row(param);
        }
    }
    return rows;
}

static bool report_no_match(const char *filter, enum form form)
{
    fprintf(stderr, "tern_info: no parameter's name %s '%s'\n", form == FORM_VALUE ? "is" : "holds",
            ESCAPED(filter));
    return false;
}

static bool print_reference(const char *filter)
{
    size_t rows = 0;
    fputs(reference_opening, stdout);
    for (size_t i = 0; i < LENGTH_OF(sections); i++)
        rows += print_section(&sections[i], param_name_current(filter).text);
    fputs(reference_closing, stdout);
    return rows > 0 || report_no_match(filter, FORM_MARKDOWN);
}

bool parameters_print(const char *filter, enum form form)
{
    if (form == FORM_MARKDOWN)
        return print_reference(filter);
    if (param_sources_load() != TERN_OK) {
        complain(status_text());
        return false;
    }
    /* Modules adjust their values as they open. Here they do so for a job of two ranks. */
    backoff_open(&(struct backoff_policy){0}, 2, false);
    survey_open_local_transports();
    struct param_name wanted = param_name_current(filter);
    bool valid = true, found = false;
    const struct param_table *table = NULL;
    for (size_t index = 0; (table = table_at(index)); index++)
        for (size_t i = 0; i < table->count; i++) {
            const struct param *param = &table->params[i];
            if (form == FORM_VALUE ? strcmp(param->name, wanted.text) != 0
                                   : !strstr(param->name, wanted.text))
                continue;
            found = true;
            valid &= print_in_force(param, form);
        }
    if (!found)
        report_no_match(filter, form);
    param_report_unknown(library_param_table, pml_module_param_table, complain);
    return found && valid;
}
