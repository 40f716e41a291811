/* tern_info: the build, the functions, the transports and the parameters. */
#include "bml/survey.h"
#include "config.h"
#include "ompi/core/params.h"
#include "ompi/tools/info/json.h"
#include "ompi/tools/info/parameters.h"
#include "ompi/tools/launcher/report.h"
#include "ompi/tools/launcher/settings.h"
#include "opal/accelerator/accelerator.h"
#include "opal/param/sources.h"
#include "opal/util/escape.h"
#include "pml/pml.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: tern_info [OPTION]... [TEXT]\n"
    "Describes this Tern. With TEXT, only the parameters whose names contain it.\n\n"
    " --build        how it was built, and the parameter files that it reads\n"
    " --functions    each function of the ABI, and whether it is offered\n"
    " --transports   each transport, and why it is unavailable here\n"
    " --parameters   each parameter, with its value, source and help\n"
    " -a, --all      all four of those\n"
    " --json         print JSON\n"
    " --tune FILES   take parameters from these files, as mpirun does\n"
    " --value NAME   print only that parameter's value\n"
    " --markdown     print the reference page of the parameters\n"
    " --version      print the version\n"
    " -h, --help     print this\n";

static const struct function {
    const char *name;
    bool is_offered;
} functions[] = {
#include "ompi/tools/info/functions.inc"
};

static enum form form = FORM_TEXT;

static void print_fact(const char *key, const char *label, const char *text)
{
    if (form == FORM_JSON)
        json_text(key, text);
    else
        printf("  %-24s%s\n", label, ESCAPED(text));
}

static void print_build(void)
{
    struct param_paths paths = param_paths();
    print_fact("standard", "MPI standard", "5.0, with its standard ABI");
    print_fact("modules", "Modules", TERN_MODULE_DIR);
    print_fact("system", "System", BUILT_FOR);
    print_fact("compiler", "Compiler", BUILT_BY " " __VERSION__);
    print_fact("configure", "Configured with", BUILT_WITH);
    print_fact("lto", "Link-time optimisation", BUILT_LTO);
    print_fact("pmix", "PMIx client", BUILT_PMIX);
    print_fact("hwloc", "hwloc", BUILT_HWLOC);
    print_fact("ofi", "libfabric", BUILT_OFI);
    print_fact("uct", "UCX", BUILT_UCT);
    bool has_gpu = accelerator_is_usable();
    char cuda[STATUS_TEXT_MAX + 32];
    snprintf(cuda, sizeof cuda, "yes, %s%s",
             has_gpu ? "and usable here" : "but not usable here: ", has_gpu ? "" : status_text());
    print_fact("cuda", "CUDA", cuda);
    print_fact("user_file", "User's parameters", paths.user);
    print_fact("system_file", "System's parameters", paths.system);
}

static void print_functions(bool each)
{
    size_t offered = 0;
    for (size_t i = 0; i < LENGTH_OF(functions); i++) {
        offered += functions[i].is_offered;
        if (form == FORM_JSON)
            json_bool(functions[i].name, functions[i].is_offered);
        else if (each)
            printf("  %-40s%soffered\n", functions[i].name, functions[i].is_offered ? "" : "not ");
    }
    if (form != FORM_JSON)
        printf("  %zu of the ABI's %zu are offered%s\n", offered, LENGTH_OF(functions),
               each ? "" : "; --functions lists them");
}

static void list_adapters(const struct survey_finding *finding, char *text, size_t room)
{
    *text = '\0';
    for (size_t i = 0, used = 0; i < finding->adapter_count; i++, used = strlen(text))
        snprintf(text + used, room - used, "%s%s%s", i ? ", " : "", finding->adapters[i].name,
                 finding->adapters[i].is_spare ? " (spare)" : "");
}

static void print_transport(const struct survey_finding *finding)
{
    char adapters[2 * sizeof finding->adapters];
    list_adapters(finding, adapters, sizeof adapters);
    if (form != FORM_JSON) {
        printf("  %-8s%savailable%s%s\n", finding->name, finding->is_available ? "" : "un",
               *finding->reason ? ": " : "", finding->reason);
        if (*adapters)
            printf("%10sadapters: %s\n", "", adapters);
        if (*finding->registration)
            printf("%10sregistration: %s\n", "", finding->registration);
        return;
    }
    json_open(finding->name, '{');
    json_bool("available", finding->is_available);
    json_bool("selected", finding->is_selected);
    json_text("reason", finding->reason);
    if (*adapters)
        json_text("adapters", adapters);
    if (*finding->registration)
        json_text("registration", finding->registration);
    json_close('}');
}

enum part { BUILD, FUNCTIONS, TRANSPORTS, PARAMETERS, PARTS };
static const char *const part_names[] = {"build", "functions", "transports", "parameters"};

/* `parts` has a bit for each part. 0 means all of them, with only a count of the functions. */
static bool print_parts(unsigned parts, const char *filter)
{
    static const char *const titles[] = {"Build", "Functions", "Transports", "Parameters"};
    static const char *const modules[] = {"ofi", "uct", NULL};
    bool valid = true;
    for (enum part part = BUILD; part < PARTS; part++) {
        if (parts && !(parts & 1U << part))
            continue;
        if (form == FORM_JSON)
            json_open(part_names[part], '{');
        else
            printf("\n%s\n", titles[part]);
        if (part == BUILD)
            print_build();
        else if (part == FUNCTIONS)
            print_functions(parts != 0);
        else if (part == TRANSPORTS)
            survey_transports(modules, print_transport);
        else
            valid = parameters_print(filter, form);
        if (form == FORM_JSON)
            json_close('}');
    }
    return valid;
}

static int describe(unsigned parts, const char *filter)
{
    bool valid = true;
    if (form == FORM_MARKDOWN || form == FORM_VALUE) {
        valid = parameters_print(filter, form);
    } else if (form == FORM_JSON) {
        json_open(NULL, '{');
        json_text("version", PACKAGE_VERSION);
        valid = print_parts(parts, filter);
        json_close('}');
    } else {
        puts(PACKAGE_STRING);
        valid = print_parts(parts, filter);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        report_fatal(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    /* Reports bad values, unless the list of parameters has already done so. */
    if (form != FORM_MARKDOWN && parts && !(parts & 1U << PARAMETERS) &&
        param_check(library_param_table) != TERN_OK)
        report_fatal(EXIT_FAILURE, "%s", status_text());
    return valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

static _Noreturn void exit_with_usage(void)
{
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
    enum { PART = FIRST_LONG_OPTION, JSON = PART + PARTS, MARKDOWN, VALUE, TUNE, SHOW_VERSION };
    static const struct option options[] = {
        {"build", .val = PART + BUILD},
        {"functions", .val = PART + FUNCTIONS},
        {"transports", .val = PART + TRANSPORTS},
        {"parameters", .val = PART + PARAMETERS},
        {"all", .val = 'a'},
        {"json", .val = JSON},
        {"markdown", .val = MARKDOWN},
        {"value", optional_argument, .val = VALUE}, /* NAME may also come later, as TEXT does */
        {"tune", required_argument, .val = TUNE},
        {"version", .val = SHOW_VERSION},
        {"help", .val = 'h'},
        {0},
    };
    unsigned parts = 0;
    const char *filter = NULL;
    for (int option; (option = getopt_long(argc, argv, ":ah", options, NULL)) != -1;)
        switch (option) {
        case 'a':
            parts = (1U << PARTS) - 1;
            break;
        case JSON:
            form = FORM_JSON;
            break;
        case MARKDOWN:
            form = FORM_MARKDOWN;
            break;
        case VALUE:
            form = FORM_VALUE;
            filter = optarg;
            break;
        case TUNE:
            settings_add_files(optarg);
            break;
        case SHOW_VERSION:
            return puts(PACKAGE_STRING) < 0;
        case 'h':
            return fputs(usage, stdout) < 0;
        case ':':
        case '?':
            report_bad_option(argv, options);
            exit_with_usage();
        default:
            parts |= 1U << (option - PART);
        }
    if (!filter && optind < argc)
        filter = argv[optind++];
    if (optind < argc) {
        report("unexpected argument '%s'", argv[optind]);
        exit_with_usage();
    }
    if (form == FORM_VALUE && !filter)
        report_fatal(EXIT_USAGE, "--value needs NAME");
    return filter ? describe(parts | 1U << PARAMETERS, filter) : describe(parts, "");
}
