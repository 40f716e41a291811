/* The user's rules, from the parameters coll_*_algorithm: ALGORITHM[:KEY=RANGE]..., separated by
 * commas. Ranks that chose differently would exchange the wrong bytes, so they compare settings. */
#include "ompi/coll/rules.h"
#include "opal/job/client.h"
#include "opal/util/output.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool parse_number(char *text, size_t *number)
{
    static const struct param size = {"", PARAM_SIZE, .max = SIZE_MAX / 2};
    return param_parse(&size, trim(text), number) == TERN_OK;
}

/* N, N-M, N- or -M. */
static bool parse_range(char *text, struct bounds *bounds)
{
    char *most = text, *least = trim(strsep(&most, "-"));
    most = most ? trim(most) : least;
    *bounds = (struct bounds){0};
    if ((!*least && !*most) || (*least && !parse_number(least, &bounds->least)) ||
        (*most && !parse_number(most, &bounds->below)))
        return false;
    return !*most || bounds->least < ++bounds->below;
}

static bool parse_condition(char *text, struct rule *rule)
{
    const char *key = trim(strsep(&text, "="));
    struct bounds *bounds = strcmp(key, "ranks") == 0   ? &rule->ranks
                            : strcmp(key, "hosts") == 0 ? &rule->hosts
                            : strcmp(key, "bytes") == 0 ? &rule->bytes
                                                        : NULL;
    return bounds && text && parse_range(text, bounds);
}

static enum tern_status refuse_name(const char *name, unsigned algorithms)
{
    char names[STATUS_TEXT_MAX / 2] = "";
    for (enum algorithm each = 0; each < ALGORITHMS; each++)
        if (algorithms >> each & 1)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                     *names ? ", " : "", algorithm_name(each));
    return status_fail(TERN_BAD_VALUE, "'%.40s' is not one of %s", name, names);
}

static enum tern_status parse_rule(char *text, unsigned algorithms, struct rule *rule)
{
    const char *name = trim(strsep(&text, ":"));
    while (rule->algorithm < ALGORITHMS && strcmp(name, algorithm_name(rule->algorithm)) != 0)
        rule->algorithm++;
    if (!(algorithms >> rule->algorithm & 1))
        return refuse_name(name, algorithms);
    while (text)
        if (!parse_condition(strsep(&text, ":"), rule))
            return status_fail(TERN_BAD_VALUE,
                               "a condition of %s is not ranks=, hosts= or bytes= with a range "
                               "such as 4, 1k-64k, 8- or -256",
                               name);
    return TERN_OK;
}

static void install(enum collective_kind collective, const struct rule *rules)
{
    free((void *)user_rules[collective]);
    user_rules[collective] = rules;
}

/* A failure leaves the rules as they were. */
static enum tern_status set_rules(enum collective_kind collective, const char *given)
{
    if (!*given) {
        install(collective, NULL);
        return TERN_OK;
    }
    size_t count = 1;
    for (const char *comma = given; (comma = strchr(comma, ',')); comma++)
        count++;
    struct rule *rules = calloc(count + 1, sizeof *rules);
    char *copy = strdup(given), *rest = copy;
    enum tern_status status =
        rules && copy ? TERN_OK : status_fail(TERN_NO_MEMORY, "out of memory");
    for (size_t i = 0; status == TERN_OK && i < count; i++)
        status = parse_rule(strsep(&rest, ","), collective_entry(collective).algorithms, &rules[i]);
    free(copy);
    if (status == TERN_OK) {
        rules[count].algorithm = ALGORITHMS;
        install(collective, rules);
        return TERN_OK;
    }
    free(rules);
    status_describe("parameter coll_%s_algorithm has a bad rule: %s",
                    collective_entry(collective).name, status_text());
    param_blame(library_param_table(0));
    return status;
}

/* ---- Reporting choices ---- */

struct choice {
    int collective, algorithm, is_stage, ranks, hosts;
};

static void *reported; /* a tree of them */

static int compare_choices(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct choice));
}

static bool is_new(struct choice choice)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct choice *copy = malloc(sizeof *copy);
    if (!copy)
        return true;
    *copy = choice;
    pthread_mutex_lock(&lock);
    struct choice **found = tsearch(copy, &reported, compare_choices);
    bool is_kept = found && *found == copy;
    pthread_mutex_unlock(&lock);
    if (!is_kept)
        free(copy);
    return is_kept || !found;
}

void rules_report(const struct team *team, enum collective_kind collective, size_t bytes,
                  enum algorithm algorithm)
{
    if (is_new((struct choice){collective, algorithm, team->id != 0, team->size, team->hosts}))
        output_warning(runtime.job->exchange.rank, "%s%s: %s, for ranks=%d hosts=%d bytes=%zu",
                       collective_entry(collective).name, team->id ? " stage" : "",
                       algorithm_name(algorithm), team->size, team->hosts, bytes);
}

/* ---- Comparing settings ---- */

static const char KEY[] = "coll.settings";

static uint64_t digest_of(const struct coll_settings *settings)
{
    uint64_t digest = settings->is_reproducible;
    const size_t numbers[] = {settings->leaders, settings->group_size, settings->segment_bytes};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        digest = digest * UINT64_C(0x100000001b3) + numbers[i];
    for (enum collective_kind collective = 0; collective < COLLECTIVE_KINDS; collective++)
        digest = job_hash(digest, settings->algorithms[collective]);
    return digest;
}

uint64_t rules_digest(void)
{
    return digest_of(&runtime.settings.coll);
}

static bool are_defaults(void)
{
    const struct param_table *table = library_param_table(0);
    struct library_settings defaults;
    for (const struct param *param = table->params; param < table->params + table->count; param++)
        param_parse(param, param_default(param), (char *)&defaults + param->offset);
    return digest_of(&defaults.coll) == rules_digest();
}

enum tern_status rules_publish(void)
{
    enum tern_status status = TERN_OK;
    for (enum collective_kind each = 0; status == TERN_OK && each < COLLECTIVE_KINDS; each++)
        status = set_rules(each, runtime.settings.coll.algorithms[each]);
    struct exchange *job = &runtime.job->exchange;
    uint64_t digest = rules_digest();
    return status != TERN_OK || are_defaults() ? status
                                               : job->put(job, KEY, &digest, sizeof digest);
}

/* If any two ranks differ, then some rank that has changed a default differs from the next. So a
 * job with the defaults looks nothing up. */
int rules_open(void)
{
    struct exchange *job = &runtime.job->exchange;
    uint32_t next = (job->rank + 1) % job->size;
    uint64_t digest = 0;
    replace_coll_rules = runtime.threaded ? NULL : set_rules;
    if (job->size == 1 || are_defaults())
        return MPI_SUCCESS;
    enum tern_status status = job->get(job, next, KEY, &digest, &(size_t){sizeof digest});
    if (status != TERN_OK && status != TERN_NOT_FOUND)
        return error_class_of(status);
    if (digest != rules_digest())
        return error_fail(
            MPI_ERR_OTHER,
            "ranks %" PRIu32 " and %" PRIu32 " have different coll_ parameters, but "
            "all but coll_verbose must be the same: set them with mpirun --mca, or in "
            "the same file on every host",
            job->rank, next);
    return MPI_SUCCESS;
}

void rules_close(void)
{
    replace_coll_rules = NULL;
    tdestroy(reported, free);
    reported = NULL;
    for (enum collective_kind collective = 0; collective < COLLECTIVE_KINDS; collective++)
        install(collective, NULL);
}
