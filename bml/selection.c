#include "bml/selection.h"

#include "bml/adapters.h"
#include "bml/components.h"
#include "bml/networks.h"
#include "bml/pinning.h"
#include "bml/witness.h"
#include "btl/tcp/settings.h"
#include "btl/tcp/sockets.h"
#include "opal/sys/clock.h"
#include "opal/sys/launcher.h"
#include "opal/util/names.h"
#include "opal/util/output.h"

#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { NAME_MAX_BYTES = 24, MOST_NAMED = 8, CLASSIC_SIGNALS = 32 };

/* The parameters, and the components that they select. */
struct choice {
    const char *selection, *module_path;
    size_t verbosity, timeout_seconds, most_rails;

    size_t count;
    const struct btl_component *components[MOST_NAMED];
    bool unnamed;                     /* Tern chose some, and not the user */
    bool wants_rdma;                  /* among those, since there is a device for it */
    char absent[STATUS_TEXT_MAX / 2]; /* why some for RDMA are not among them */
};

#define AT(member) offsetof(struct choice, member)
static const struct param params[] = {
    {"btl", PARAM_TEXT, AT(selection), "",
     .help = "The transports to use, separated by commas; or after a ^, those not to use. Empty "
             "means those built in, and where there is RDMA hardware, uct or ofi."},
    {"btl_base_module_path", PARAM_TEXT, AT(module_path), "",
     .help = "Directories, separated by colons, that hold transports as tern_btl_NAME.so. They are "
             "searched before the installation's lib/tern."},
    {"btl_base_verbose", PARAM_SIZE, AT(verbosity), "0", .max = 100,
     .help = "Above 0, each rank reports its transports, and the transport and protocols that it "
             "uses for each peer."},
    {"btl_base_timeout", PARAM_SECONDS, AT(timeout_seconds), "30", .min = 1, .max = 1 << 15,
     .help = "After how many seconds a peer that cannot be reached counts as lost. One that is "
             "only busy, or stopped in a debugger, never does."},
    {"btl_base_max_adapters", PARAM_SIZE, AT(most_rails), "2", .min = 1, .max = BML_MAX_ADAPTERS,
     .help = "Over how many equally near adapters a rank of uct or ofi spreads its long messages."},
};
static const struct param_table param_table = {params, LENGTH_OF(params)};

const struct param_table *bml_param_table(size_t index)
{
    if (index == 0)
        return &param_table;
    return bml_built_in(index - 1) ? bml_built_in(index - 1)->params : NULL;
}

const char *bml_module_path(void)
{
    const char *source;
    return param_text(&params[1], &source);
}

size_t bml_most_rails(void)
{
    struct choice choice = {0};
    return param_read(&param_table, &choice) == TERN_OK ? choice.most_rails : 1;
}

const struct param_table *bml_module_param_table(size_t index)
{
    static const struct param_table none = {params, 0};
    const struct btl_component *module = bml_module(index, bml_module_path());
    return !module ? NULL : module->params ? module->params : &none;
}

static PRINTF_LIKE(2, 3) void note(const struct btl_host *host, const char *format, ...)
{
    if (!host->verbose)
        return;
    char text[STATUS_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    output_warning(host->exchange->rank, "%s", text);
}

/* ---- Choosing ---- */

/* Copies the list's next name and steps past it. False at the end. */
static bool next_name(const char **list, char name[NAME_MAX_BYTES])
{
    size_t length = names_next(list, 0);
    snprintf(name, NAME_MAX_BYTES, "%.*s", (int)length, *list);
    *list += length;
    if (strcmp(name, "vader") == 0) /* Open MPI 4's name */
        snprintf(name, NAME_MAX_BYTES, "sm");
    return length > 0;
}

static bool is_listed(const char *list, const char *wanted)
{
    list += *list == '^';
    for (char name[NAME_MAX_BYTES]; next_name(&list, name);)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static enum tern_status add(struct choice *choice, const char *name)
{
    const struct btl_component *component;
    enum tern_status status = bml_find_component(name, choice->module_path, &component);
    for (size_t i = 0; status == TERN_OK && i < choice->count; i++)
        if (choice->components[i] == component)
            return TERN_OK;
    if (status == TERN_OK && choice->count == MOST_NAMED)
        return status_fail(TERN_BAD_VALUE, "parameter btl names more than %d transports",
                           MOST_NAMED);
    if (status == TERN_OK)
        choice->components[choice->count++] = component;
    return status;
}

/* Loading libfabric or UCX only to ask would cost a large part of a second. */
static bool has_rdma_devices(void)
{
    glob_t devices = {0};
    bool any = glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE, NULL, &devices) == 0;
    globfree(&devices);
    return any;
}

static PRINTF_LIKE(3, 4) void append(char *text, size_t room, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, room - used, format, arguments);
    va_end(arguments);
}

static void add_for_rdma(const struct btl_host *host, const char *excluded, struct choice *choice)
{
    const char *names[2];
    adapters_order_libraries(names);
    bool any_is_up = adapters_exist();
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        if (is_listed(excluded, names[i]))
            continue;
        choice->wants_rdma = true;
        enum tern_status status = any_is_up ? add(choice, names[i]) : TERN_OK;
        if (status == TERN_OK)
            continue;
        const char *why = status == TERN_NOT_FOUND ? "its module is not installed" : status_text();
        note(host, "%s is not used: %s", names[i], why);
        append(choice->absent, sizeof choice->absent, "; %s did not load: %s", names[i], why);
    }
    if (!any_is_up)
        snprintf(choice->absent, sizeof choice->absent, "; no port of an RDMA device is up");
}

/* Adds the default transports, except those in the list `excluded`. With BTL_NETWORK for `scope`,
 * it adds only those for networks. */
static enum tern_status add_unnamed(const struct btl_host *host, enum btl_scope scope,
                                    const char *excluded, struct choice *choice)
{
    const struct btl_component *component;
    enum tern_status status = TERN_OK;
    choice->unnamed = true;
    for (size_t i = 0; status == TERN_OK && (component = bml_built_in(i)); i++)
        if ((scope == BTL_PROCESS || component->scope == scope) &&
            !is_listed(excluded, component->name))
            status = add(choice, component->name);
    if (status == TERN_OK && bml_spans_hosts(host) && has_rdma_devices())
        add_for_rdma(host, excluded, choice);
    return status;
}

static enum tern_status choose(const struct btl_host *host, struct choice *choice)
{
    const char *list = choice->selection;
    if (*list && strchr(list + 1, '^'))
        return status_fail(TERN_BAD_VALUE,
                           "parameter btl is \"%.60s\"; a ^ may only come first, and then excludes "
                           "every name after it",
                           list);
    if (!*list || *list == '^')
        return add_unnamed(host, BTL_PROCESS, list, choice);
    /* A transport of Open MPI's that Tern lacks is replaced by Tern's defaults of the same scope.
     */
    enum tern_status status = TERN_OK;
    for (char name[NAME_MAX_BYTES]; status == TERN_OK && next_name(&list, name);)
        if (is_listed("openib,portals4,ugni,usnic", name))
            status = add_unnamed(host, BTL_NETWORK, "", choice);
        else if (strcmp(name, "smcuda") != 0)
            status = add(choice, name);
        else if ((status = add(choice, "sm")) == TERN_OK)
            status = add(choice, "cuda");
    return status == TERN_NOT_FOUND ? TERN_BAD_VALUE : status;
}

/* ---- Opening ---- */

static bool is_built_in(const struct btl_component *component)
{
    size_t i = 0;
    while (bml_built_in(i) && bml_built_in(i) != component)
        i++;
    return bml_built_in(i) != NULL;
}

const struct param_table *bml_chosen_module_param_table(struct exchange *exchange, size_t index)
{
    struct choice choice = {0};
    if (param_read(&param_table, &choice) != TERN_OK ||
        choose(&(struct btl_host){.exchange = exchange}, &choice) != TERN_OK)
        return NULL;
    for (size_t i = 0; i < choice.count; i++)
        if (!is_built_in(choice.components[i]) && choice.components[i]->params && index-- == 0)
            return choice.components[i]->params;
    return NULL;
}

const char *bml_why_passed_over(struct btl_host *host, const struct btl_component *component)
{
    struct choice choice = {0};
    if (param_read(&param_table, &choice) != TERN_OK || choose(host, &choice) != TERN_OK)
        return status_text();
    for (size_t i = 0; i < choice.count; i++)
        if (choice.components[i] == component)
            return NULL;
    if (!choice.unnamed || is_built_in(component) || is_listed(choice.selection, component->name))
        return "parameter btl leaves it out";
    return adapters_exist() ? "it is used only if parameter btl names it"
                            : "with no RDMA device here, it is used only if parameter btl names it";
}

/* Network libraries install handlers that turn a crash or a SIGTERM into a plain exit. */
static enum tern_status open_keeping_handlers(const struct btl_component *component,
                                              struct btl_host *host, struct btl **btl)
{
    struct sigaction before[CLASSIC_SIGNALS] = {0};
    for (int signal = 1; signal < CLASSIC_SIGNALS; signal++)
        sigaction(signal, NULL, &before[signal]);
    enum tern_status status = component->open(host, btl);
    for (int signal = 1; signal < CLASSIC_SIGNALS; signal++) {
        struct sigaction now;
        if (sigaction(signal, NULL, &now) == 0 && now.sa_handler != before[signal].sa_handler)
            sigaction(signal, &before[signal], NULL);
    }
    return status;
}

static enum tern_status open_transport(const struct btl_component *component, struct btl_host *host,
                                       struct btl **btl)
{
    status_describe("it gave no reason");
    if (is_built_in(component))
        return component->open(host, btl);
    enum tern_status status = open_keeping_handlers(component, host, btl);
    launcher_admit(); /* UCX and libfabric may have let every process trace this one */
    return status;
}

static bool is_for_rdma(const struct choice *choice, const struct btl_component *component)
{
    return choice->wants_rdma && is_listed("uct,ofi", component->name);
}

/* The library whose transports start at that index takes the place of any before it. */
static void adopt_for_rdma(struct bml_mesh *mesh, size_t first)
{
    struct btl *adopted = mesh->transports[first];
    const struct btl_component *makeshift = mesh->for_rdma ? mesh->for_rdma->component : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh->transports[i]->component == makeshift)
            networks_close_one(mesh->transports[i]);
        else
            mesh->transports[kept++] = mesh->transports[i];
    if (makeshift)
        note(mesh->host, "%s is closed again, as it could only copy", makeshift->name);
    mesh->count = kept;
    mesh->for_rdma = adopted;
}

static void note_registration(const struct btl *btl)
{
    char text[PINNING_TEXT_MAX];
    const struct bond_member *member = networks_member_of(btl);
    bool has_adapter = member && member->name;
    if (btl->pinning != BTL_PINS_NOTHING)
        note(btl->host, "%s%s%s, registration: %s", btl->component->name, has_adapter ? " on " : "",
             has_adapter ? member->name : "", pinning_describe(btl, text));
    else if (has_adapter)
        note(btl->host, "%s on %s needs no registration", btl->component->name, member->name);
}

static enum tern_status open_one(struct bml_mesh *mesh, const struct choice *choice,
                                 const struct btl_component *component)
{
    size_t first = mesh->count;
    enum tern_status status;
    if (component->scope == BTL_NETWORK)
        status = networks_open(mesh, component, choice->most_rails, open_transport);
    else if ((status = open_transport(component, mesh->host, &mesh->transports[first])) == TERN_OK)
        mesh->transports[mesh->count++]->component = component;

    if (status == TERN_OK) {
        note(mesh->host, "%s is open", component->name);
        for (size_t i = first; i < mesh->count; i++)
            note_registration(mesh->transports[i]);
        if (is_for_rdma(choice, component))
            adopt_for_rdma(mesh, first);
    } else if (status == TERN_UNAVAILABLE) {
        note(mesh->host, "%s is not used: %s", component->name, status_text());
        if (component->scope == BTL_NETWORK)
            append(mesh->unopened, sizeof mesh->unopened, "; %s did not open: %s", component->name,
                   status_text());
    } else if (status == TERN_BAD_VALUE) {
        param_blame(component->params);
    }
    return status == TERN_UNAVAILABLE ? TERN_OK : status;
}

static bool is_needed(const struct bml_mesh *mesh, const struct choice *choice,
                      const struct btl_component *component)
{
    if (component->scope != BTL_NETWORK) /* a junction never leads to this process itself */
        return component->scope == BTL_HOST || mesh == &mesh->host->bml->mesh;
    if (is_for_rdma(choice, component) && mesh->for_rdma && !mesh->for_rdma->host->is_makeshift)
        return false; /* one library is enough for the hardware */
    if (bml_spans_hosts(mesh->host))
        return true;
    for (size_t i = 0; i < mesh->count; i++)
        if (mesh->transports[i]->component->scope == BTL_HOST)
            return false;
    return mesh->host->exchange->size > 1;
}

/* This runs even if tcp is not opened, so that a mistake already shows in a trial on one host. */
static enum tern_status check_tcp_settings(void)
{
    struct tcp_settings settings;
    enum tern_status status = tcp_settings_read(&settings);
    if (status != TERN_OK)
        param_blame(&tcp_param_table);
    return status;
}

enum tern_status bml_open_selected(struct bml_mesh *mesh)
{
    struct choice choice = {0};
    enum tern_status status = param_read(&param_table, &choice);
    if (status == TERN_OK)
        status = check_tcp_settings();
    if (status != TERN_OK)
        return status;
    struct btl_host *host = mesh->host;
    struct bml *bml = host->bml;
    if (mesh != &bml->mesh) /* each junction takes a few descriptors */
        sockets_make_room();
    host->describe = status_describe;
    host->note = note;
    host->read_params = param_read;
    host->rules_out_stop = witness_rules_out_stop;
    host->timeout = choice.timeout_seconds * SECOND;
    host->verbose = choice.verbosity > 0;

    status = choose(host, &choice);
    if (status != TERN_OK)
        param_blame(&param_table);
    host->hardware_only = choice.unnamed;
    for (enum btl_scope scope = BTL_PROCESS; scope <= BTL_NETWORK; scope++)
        for (size_t i = 0; status == TERN_OK && i < choice.count; i++)
            if (choice.components[i]->scope == scope &&
                is_needed(mesh, &choice, choice.components[i]))
                status = open_one(mesh, &choice, choice.components[i]);
    if (choice.wants_rdma && !mesh->for_rdma) {
        append(mesh->unopened, sizeof mesh->unopened, "%s", choice.absent);
        snprintf(mesh->excuse, sizeof mesh->excuse, "%s",
                 mesh->unopened + strspn(mesh->unopened, "; "));
    }
    for (size_t i = 0; status == TERN_OK && i < choice.count; i++)
        if (choice.components[i] == &btl_cuda_component && mesh == &bml->mesh &&
            (status = btl_cuda_component.open(host, &bml->for_devices)) == TERN_OK)
            bml->for_devices->component = &btl_cuda_component;
    bool bars_tcp = *choice.selection == '^' && is_listed(choice.selection, "tcp");
    return status == TERN_OK ? witness_open(mesh, !bars_tcp) : status;
}
