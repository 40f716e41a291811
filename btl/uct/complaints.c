#include "btl/uct/complaints.h"

#include "btl/uct/library.h"
#include "opal/sys/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static atomic_uint hushing;
static _Atomic uint64_t last_pool_failure;
static atomic_bool drops_fork_warning;
static _Thread_local struct complaint *first;

static PRINTF_LIKE(6, 0) ucs_log_func_rc_t
    on_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
           const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)component;
    if (level == UCS_LOG_LEVEL_ERROR && first && !*first->text)
        vsnprintf(first->text, sizeof first->text, format, arguments);
    if (level == UCS_LOG_LEVEL_ERROR && strcmp(function, "ucs_mpool_grow") == 0)
        last_pool_failure = clock_nanoseconds();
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
    pthread_once(&once, add_handler);
    hushing += wants_quiet(host);
}

void complaints_resume(const struct btl_host *host)
{
    hushing -= wants_quiet(host);
}

void complaints_keep_first(struct complaint *complaint)
{
    first = complaint;
}

uint64_t complaints_last_pool_failure(void)
{
    return last_pool_failure;
}

void complaints_drop_fork_warning(void)
{
    drops_fork_warning = true;
}
