#include "btl/uct/complaints.h"

#include "btl/uct/library.h"
#include "opal/sys/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_uint open_transports, hushing;
static atomic_bool drops_fork_warning;
static _Thread_local struct complaint *first;

atomic_bool complaints_has_moved;
static _Atomic uint64_t patience;
static _Atomic uint32_t own_rank;

/* The program, or another library, may have pinned what was set aside for UCX's buffers. UCX tells
 * no caller, and ud tries again in a loop that holds its lock and never returns. So no error can be
 * handed to the program. */
static void on_pool_failure(void)
{
    static _Atomic uint64_t since, last;
    uint64_t now = clock_nanoseconds();
    bool is_first = now > atomic_exchange(&last, now) + SECOND;
    if (atomic_exchange(&complaints_has_moved, false) || is_first)
        since = now;
    if (now < since + patience)
        return;
    dprintf(
        STDERR_FILENO,
        "tern: rank %u: UCX has had no memory for its buffers for btl_base_timeout, and cannot go "
        "on; check ulimit -l\n",
        (unsigned)own_rank);
    _exit(EXIT_FAILURE);
}

static PRINTF_LIKE(6, 0) ucs_log_func_rc_t
    on_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
           const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)component;
    if (level == UCS_LOG_LEVEL_ERROR && first && !*first->text)
        vsnprintf(first->text, sizeof first->text, format, arguments);
    if (level == UCS_LOG_LEVEL_ERROR && open_transports && strcmp(function, "ucs_mpool_grow") == 0)
        on_pool_failure();
    bool is_complaint = level == UCS_LOG_LEVEL_ERROR || level == UCS_LOG_LEVEL_WARN;
    bool is_dropped = (drops_fork_warning && strstr(function, "fork_warn")) ||
                      (hushing && is_complaint && !strstr(function, "ucp_"));
    return is_dropped ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

/* It stays for good, as does the module. */
static void add_handler(void)
{
    ucx.ucs_log_push_handler(on_log);
}

static bool wants_quiet(const struct btl_host *host)
{
    static int has_level = -1;
    if (has_level < 0)
        has_level = getenv("UCX_LOG_LEVEL") != NULL;
    return !host->verbose && !has_level;
}

void complaints_hush(const struct btl_host *host)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    patience = host->timeout;
    own_rank = host->exchange->rank;
    pthread_once(&once, add_handler);
    open_transports++;
    hushing += wants_quiet(host);
}

void complaints_resume(const struct btl_host *host)
{
    open_transports--;
    hushing -= wants_quiet(host);
}

void complaints_keep_first(struct complaint *complaint)
{
    first = complaint;
}

void complaints_drop_fork_warning(void)
{
    drops_fork_warning = true;
}
