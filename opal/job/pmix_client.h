/* What the files of the PMIx client share: pmix.c joins the job, pmix_board.c publishes,
 * pmix_spawner.c spawns, pmix_relatives.c ends a job with its parent or child, and
 * pmix_connection.c leaves the server. */
#ifndef TERN_OPAL_JOB_PMIX_CLIENT_H
#define TERN_OPAL_JOB_PMIX_CLIENT_H

#include "opal/job/client.h"
#include "opal/job/modex.h"

#include <pmix.h>
#include <stdio.h>

struct pmix {
    struct job_client client;
    struct board board;
    pmix_proc_t process;
    struct modex_blob published;
    struct modex_cache cache;
    uint32_t fences;
    bool has_relatives;
    int connection; /* PMIx's socket to its server, or -1 if it is unknown */
    /* A get that may go to another host waits seconds for an absent key, and one that may not
     * misses keys that exist. So at each fence a rank publishes all that it has put as one blob,
     * under this key, which is sure to exist. */
    pmix_key_t blob_key;
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Abort) *abort;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Get_nb) *get_nb;
    __typeof__(PMIx_Spawn) *spawn;
    __typeof__(PMIx_Publish_nb) *publish_nb;
    __typeof__(PMIx_Lookup_nb) *lookup_nb;
    __typeof__(PMIx_Unpublish_nb) *unpublish_nb;
    __typeof__(PMIx_Register_event_handler) *register_event_handler;
    __typeof__(PMIx_Error_string) *error_string;
};

static inline enum tern_status pmix_checked(const struct pmix *self, const char *call,
                                            pmix_status_t result)
{
    return result == PMIX_SUCCESS
               ? TERN_OK
               : status_fail(TERN_FAILED, "%s failed: %s", call, self->error_string(result));
}

static inline pmix_info_t pmix_directive(const char *key, pmix_value_t value)
{
    pmix_info_t info = {.value = value};
    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

static inline pmix_info_t pmix_text_directive(const char *key, const char *text)
{
    return pmix_directive(key, (pmix_value_t){.type = PMIX_STRING, .data.string = (char *)text});
}

/* For the calls that Slurm's server does not have. */
static inline enum tern_status pmix_if_supported(const struct pmix *self, const char *call,
                                                 pmix_status_t result)
{
    enum tern_status status = pmix_checked(self, call, result);
    return result == PMIX_ERR_NOT_SUPPORTED ? TERN_UNAVAILABLE : status;
}

/* The socket that PMIx_Init has connected, or -1. */
int pmix_find_connection(void);
/* PMIx_Finalize, and a wait of at most 2 s until the server has closed its end too. */
void pmix_finalize_and_disconnect(const struct pmix *self);

/* From now on this process exits if the job of that namespace fails. */
void pmix_watch_relative(struct pmix *self, const char *name);
void pmix_forget_relatives(void);

extern const struct board pmix_board;
extern const struct job_spawner pmix_spawner;

#endif
