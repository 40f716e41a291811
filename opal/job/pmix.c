/* A PMIx client, for PRRTE, Open MPI's mpirun and srun --mpi=pmix. The library is large, so it is
 * loaded only under such a launcher. Its helper macros call into it and differ between versions,
 * so the few structures needed are filled in here. */
#include "config.h"
#include "opal/job/board_fence.h"
#include "opal/job/pmix_client.h"
#include "opal/job/wire.h"
#include "opal/sys/barrier.h"
#include "opal/sys/clock.h"
#include "opal/sys/launcher.h"
#include "opal/sys/watchdog.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PMIX_SONAME "libpmix.so.2"

enum { ABORT_TIMEOUT_SECONDS = 5 };

/* Once a process has finalized and joined again, PMIx's servers miscount its job's processes, and
 * their fences hang or end early. So the fences of all later joins go over the board. */
static struct board_fence later_fences;

static struct pmix *pmix_of(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct pmix, client.job.exchange);
}

static bool is_on_library_path(void)
{
    for (const char *directory = getenv("LD_LIBRARY_PATH"); directory && *directory;) {
        char path[PATH_MAX];
        size_t length = strcspn(directory, ":");
        snprintf(path, sizeof path, "%.*s/" PMIX_SONAME, (int)length, directory);
        if (access(path, F_OK) == 0)
            return true;
        directory += length + (directory[length] == ':');
    }
    return false;
}

/* Searches as the loader would with a RUNPATH: LD_LIBRARY_PATH first, then the libpmix that Tern
 * was configured with (which is likely to match the launcher), then the system's. */
static void *open_library(void)
{
    void *library = dlopen(PMIX_SONAME, RTLD_NOW | RTLD_NOLOAD);
    if (!library && !is_on_library_path())
        library = dlopen(PMIX_LIBDIR "/" PMIX_SONAME, RTLD_NOW);
    return library ? library : dlopen(PMIX_SONAME, RTLD_NOW);
}

/* The library starts a thread and registers exit handlers, so it is never unloaded. */
static enum tern_status load_library(struct pmix *self)
{
    void *library = open_library();
    if (library && (self->init = dlsym(library, "PMIx_Init")) &&
        (self->finalize = dlsym(library, "PMIx_Finalize")) &&
        (self->abort = dlsym(library, "PMIx_Abort")) && (self->put = dlsym(library, "PMIx_Put")) &&
        (self->commit = dlsym(library, "PMIx_Commit")) &&
        (self->fence = dlsym(library, "PMIx_Fence")) && (self->get = dlsym(library, "PMIx_Get")) &&
        (self->get_nb = dlsym(library, "PMIx_Get_nb")) &&
        (self->spawn = dlsym(library, "PMIx_Spawn")) &&
        (self->publish_nb = dlsym(library, "PMIx_Publish_nb")) &&
        (self->lookup_nb = dlsym(library, "PMIx_Lookup_nb")) &&
        (self->unpublish_nb = dlsym(library, "PMIx_Unpublish_nb")) &&
        (self->register_event_handler = dlsym(library, "PMIx_Register_event_handler")) &&
        (self->error_string = dlsym(library, "PMIx_Error_string")))
        return TERN_OK;
    return status_fail(TERN_UNAVAILABLE,
                       "the launcher speaks PMIx, but libpmix does not load (%s); install it, or "
                       "put it on LD_LIBRARY_PATH",
                       dlerror());
}

static pmix_info_t flag(const char *key)
{
    return pmix_directive(key, (pmix_value_t){.type = PMIX_BOOL, .data.flag = true});
}

static pmix_proc_t process_of(const struct pmix *self, pmix_rank_t rank)
{
    pmix_proc_t process = self->process;
    process.rank = rank;
    return process;
}

/* `reach` is PMIX_OPTIONAL to look only in this process's own store, PMIX_IMMEDIATE to ask no
 * further than this host's server, or null to wait for a remote host too. */
static pmix_status_t look_up(const struct pmix *self, pmix_rank_t rank, const char *key,
                             const char *reach, pmix_value_t **value)
{
    pmix_proc_t process = process_of(self, rank);
    pmix_key_t full_key = "";
    snprintf(full_key, sizeof full_key, "%s", key);
    pmix_info_t directive = flag(reach ? reach : "");
    return self->get(&process, full_key, reach ? &directive : NULL, reach != NULL, value);
}

static void release(pmix_value_t *value)
{
    if (value->type == PMIX_STRING)
        free(value->data.string);
    else if (value->type == PMIX_BYTE_OBJECT)
        free(value->data.bo.bytes);
    free(value);
}

/* -1 if absent. Launchers disagree on whether these are signed. */
static int32_t look_up_number(const struct pmix *self, pmix_rank_t rank, const char *key)
{
    pmix_value_t *value = NULL;
    if (look_up(self, rank, key, PMIX_IMMEDIATE, &value) != PMIX_SUCCESS)
        return -1;
    int64_t number = value->type == PMIX_UINT32 ? (int64_t)value->data.uint32
                     : value->type == PMIX_INT  ? value->data.integer
                                                : -1;
    release(value);
    return number >= 0 && number <= INT32_MAX ? (int32_t)number : -1;
}

static enum tern_status pmix_exchange_put(struct exchange *exchange, const char *key,
                                          const void *value, size_t bytes)
{
    return modex_put(&pmix_of(exchange)->published, key, value, bytes);
}

static enum tern_status pmix_exchange_fence(struct exchange *exchange)
{
    struct pmix *self = pmix_of(exchange);
    modex_cache_clear(&self->cache);
    snprintf(self->blob_key, sizeof self->blob_key, "tern.modex.%u", ++self->fences);
    if (self->client.joins)
        return exchange->size == 1
                   ? TERN_OK
                   : board_fence_pass(&later_fences, &self->board, exchange, self->published);
    pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    pmix_value_t blob = {.type = PMIX_BYTE_OBJECT,
                         .data.bo = {self->published.data, self->published.bytes}};
    enum tern_status status =
        pmix_checked(self, "PMIx_Put", self->put(PMIX_GLOBAL, self->blob_key, &blob));
    if (status == TERN_OK)
        status = pmix_checked(self, "PMIx_Commit", self->commit());
    if (status == TERN_OK)
        status = pmix_checked(self, "PMIx_Fence", self->fence(NULL, 0, &collect, 1));
    return status;
}

static struct modex_blob blob_of(const pmix_value_t *value)
{
    return (struct modex_blob){value->data.bo.bytes, value->data.bo.size};
}

static void fetch_from_board(struct modex_cache *cache, struct modex_fetch *fetch)
{
    struct pmix *self = CONTAINER_OF(cache, struct pmix, cache);
    if (fetch->rank == self->process.rank) {
        modex_complete(fetch, TERN_OK, self->published);
        return;
    }
    struct modex_blob blob;
    enum tern_status status = board_fence_read(&later_fences, &self->board, fetch->rank, &blob);
    modex_complete(fetch, status, blob);
    free(blob.data);
}

static enum tern_status pmix_exchange_get(struct exchange *exchange, uint32_t rank, const char *key,
                                          void *value, size_t *bytes)
{
    struct pmix *self = pmix_of(exchange);
    enum tern_status status = self->fences && self->client.joins
                                  ? modex_cache_fetch(&self->cache, rank, fetch_from_board)
                                  : TERN_OK;
    if (status != TERN_OK)
        return status;
    const struct modex_blob *fetched =
        self->fences ? modex_cache_find(&self->cache, rank) : &(struct modex_blob){0};
    if (fetched)
        return modex_get(*fetched, rank, key, value, bytes);
    pmix_value_t *blob = NULL;
    status = pmix_checked(self, "PMIx_Get", look_up(self, rank, self->blob_key, NULL, &blob));
    if (status != TERN_OK)
        return status;
    status = blob->type == PMIX_BYTE_OBJECT
                 ? modex_get(blob_of(blob), rank, key, value, bytes)
                 : status_fail(TERN_FAILED, "PMIx changed the type of '%.32s'", self->blob_key);
    release(blob);
    return status;
}

/* As PMIx_Get_nb's callback, this runs in PMIx's thread, and the library owns `value`. */
static void complete_fetch(pmix_status_t result, pmix_value_t *value, void *fetch)
{
    if (result == PMIX_SUCCESS && value && value->type == PMIX_BYTE_OBJECT)
        modex_complete(fetch, TERN_OK, blob_of(value));
    else
        modex_complete(fetch, TERN_FAILED, (struct modex_blob){0});
}

static void start_fetch(struct modex_cache *cache, struct modex_fetch *fetch)
{
    const struct pmix *self = CONTAINER_OF(cache, struct pmix, cache);
    pmix_value_t *value = NULL;
    if (look_up(self, fetch->rank, self->blob_key, PMIX_OPTIONAL, &value) == PMIX_SUCCESS) {
        complete_fetch(PMIX_SUCCESS, value, fetch);
        release(value);
        return;
    }
    pmix_proc_t process = process_of(self, fetch->rank);
    memcpy(fetch->key, self->blob_key, sizeof fetch->key);
    pmix_status_t result = self->get_nb(&process, fetch->key, NULL, 0, complete_fetch, fetch);
    if (result != PMIX_SUCCESS)
        complete_fetch(result, NULL, fetch);
}

static enum tern_status pmix_exchange_fetch(struct exchange *exchange, uint32_t rank)
{
    struct pmix *self = pmix_of(exchange);
    return self->fences ? modex_cache_fetch(&self->cache, rank, start_fetch) : TERN_OK;
}

static enum tern_status parse_local_ranks(struct job_client *client, char *list)
{
    enum tern_status status = job_reserve_local_ranks(client, strlen(list) / 2 + 1);
    char *rest = NULL;
    for (char *item = strtok_r(list, ",", &rest); item && status == TERN_OK;
         item = strtok_r(NULL, ",", &rest))
        client->local_ranks[client->job.exchange.local_count++] = (uint32_t)wire_number(item);
    return status;
}

static enum tern_status find_local_ranks(struct pmix *self)
{
    pmix_value_t *peers = NULL;
    enum tern_status status =
        pmix_checked(self, "asking PMIx for this host's ranks",
                     look_up(self, PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_IMMEDIATE, &peers));
    if (status != TERN_OK)
        return status;
    status = peers->type == PMIX_STRING && peers->data.string
                 ? parse_local_ranks(&self->client, peers->data.string)
                 : status_fail(TERN_FAILED, "PMIx does not list this host's ranks");
    release(peers);
    return status;
}

static enum tern_status prepare_later_join(struct pmix *self)
{
    later_fences.job = job_hash(JOB_HASH_START, self->process.nspace);
    self->client.job.exchange.fetch = NULL;
    if (self->client.job.exchange.size == 1 ||
        board_find(&self->board, board_key("tern.none")) != TERN_UNAVAILABLE)
        return TERN_OK;
    pmix_finalize_and_disconnect(self);
    return status_fail(TERN_UNAVAILABLE,
                       "under a launcher with no name service, such as srun, a process can start "
                       "MPI only once; keep a session open in between");
}

static enum tern_status pmix_join(struct job_client *client)
{
    struct job *job = &client->job;
    struct pmix *self = pmix_of(&job->exchange);
    enum tern_status status = load_library(self);
    if (status != TERN_OK)
        return status;
    /* The engine registers for membarrier too, but that takes milliseconds once PMIx has started
     * its thread. */
    barrier_join();
    /* With no server, PMIx reports an error but offers to go on as a job of one. */
    pmix_status_t result = self->init(&self->process, NULL, 0);
    if (result != PMIX_SUCCESS)
        return status_fail(TERN_UNREACHABLE,
                           "PMIX_NAMESPACE=%s is set, but no PMIx server answers (%s)",
                           getenv("PMIX_NAMESPACE"), self->error_string(result));
    self->connection = pmix_find_connection();
    int32_t size = look_up_number(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (size <= 0)
        return status_fail(TERN_FAILED, "PMIx does not give the job's size");
    job->exchange =
        (struct exchange){.rank = self->process.rank,
                          .size = (uint32_t)size,
                          .put = pmix_exchange_put,
                          .fence = pmix_exchange_fence,
                          .get = pmix_exchange_get,
                          .fetch = pmix_exchange_fetch,
                          .node_of = modex_node_of,
                          .id = job_hash(JOB_HASH_START + client->joins, self->process.nspace)};
    job->application = look_up_number(self, self->process.rank, PMIX_APPNUM);
    job->universe = look_up_number(self, PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);
    if (job->universe >= 0 && job->universe < size)
        job->universe = size;
    self->board = pmix_board;
    client->board = &self->board;
    client->spawner = &pmix_spawner;
    status = find_local_ranks(self);
    return status == TERN_OK && client->joins ? prepare_later_join(self) : status;
}

static void pmix_leave(struct job_client *client)
{
    struct pmix *self = pmix_of(&client->job.exchange);
    pmix_finalize_and_disconnect(self);
    pmix_forget_relatives();
    modex_cache_clear(&self->cache);
    free(self->published.data);
}

static volatile sig_atomic_t abort_status;

static void stop_waiting(int signal)
{
    (void)signal;
    _exit(abort_status);
}

/* PMIx_Abort gets a timeout, because its reply may have to cross the dead link that caused the
 * abort. */
static void pmix_abort(struct job_client *client, int code)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    abort_status = code;
    signal(SIGALRM, stop_waiting);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    alarm(ABORT_TIMEOUT_SECONDS);

    struct exchange *exchange = &client->job.exchange;
    const struct pmix *self = pmix_of(exchange);
    const bool may_span_hosts = exchange->local_count < exchange->size || self->has_relatives;
    pid_t launcher = may_span_hosts ? launcher_of_open_mpi() : 0;
    if (launcher)
        watchdog_start(launcher, ABORT_TIMEOUT_SECONDS * (uint64_t)SECOND);
    self->abort(code, "MPI_Abort", NULL, 0);
}

const struct job_protocol job_pmix = {sizeof(struct pmix), pmix_join, pmix_leave, pmix_abort, NULL};
