#include "ompi/core/info.h"

#include "ompi/core/api.h"
#include "ompi/core/argument.h"
#include "ompi/core/object.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct entry {
    struct entry *next;
    const char *value; /* follows the key */
    char key[];
};

struct info {
    struct object object;
    struct entry *first; /* in the order in which keys were first set */
};

/* Guards the entries of every info object. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct info *environment;

/* Put off until somebody looks, so that starting does not load a GPU's driver. */
static void add_memory_kinds(void)
{
    api_info_set((MPI_Info)environment, "mpi_memory_alloc_kinds", info_memory_kinds());
}

static int info_of(MPI_Info handle, struct info **info)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (handle == MPI_INFO_ENV && environment)
        pthread_once(&once, add_memory_kinds);
    *info = handle == MPI_INFO_ENV ? environment : object_of(handle, OBJECT_INFO);
    if (*info)
        return MPI_SUCCESS;
    if (handle == MPI_INFO_ENV)
        return error_fail(MPI_ERR_INFO, "MPI_INFO_ENV exists only between MPI_Init and "
                                        "MPI_Finalize; MPI_Info_create_env works at any time");
    if (handle == MPI_INFO_NULL)
        return error_fail(MPI_ERR_INFO, "the info object is MPI_INFO_NULL");
    return error_fail(MPI_ERR_INFO, "%p is not an info object, or was freed", (void *)handle);
}

static int changeable_info_of(MPI_Info handle, struct info **info)
{
    if (handle == MPI_INFO_ENV)
        return error_fail(MPI_ERR_INFO, "MPI_INFO_ENV cannot be changed or freed");
    return info_of(handle, info);
}

static int check_key(const char *key)
{
    if (!*key)
        return error_fail(MPI_ERR_INFO_KEY, "the key is empty");
    if (strnlen(key, MPI_MAX_INFO_KEY) == MPI_MAX_INFO_KEY)
        return error_fail(MPI_ERR_INFO_KEY, "the key '%.32s...' is longer than %d characters", key,
                          MPI_MAX_INFO_KEY - 1);
    return MPI_SUCCESS;
}

/* Where the key's entry is, or would be appended. */
static struct entry **link_to(struct info *info, const char *key)
{
    struct entry **link = &info->first;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static int store(struct entry **link, const char *key, const char *value)
{
    size_t key_bytes = strlen(key) + 1, value_bytes = strlen(value) + 1;
    struct entry *entry = malloc(sizeof *entry + key_bytes + value_bytes);
    if (!entry)
        return error_no_memory();
    memcpy(entry->key, key, key_bytes);
    entry->value = memcpy(entry->key + key_bytes, value, value_bytes);
    entry->next = *link ? (*link)->next : NULL;
    free(*link);
    *link = entry;
    return MPI_SUCCESS;
}

/* Copies what fits of the key's value in `room` bytes. `*length` is set only if `*found`. */
static int fetch(MPI_Info handle, const char *key, char *value, size_t room, int *length,
                 int *found)
{
    struct info *info;
    int error = info_of(handle, &info);
    if (error || (error = check_key(key)))
        return error;
    pthread_mutex_lock(&mutex);
    const struct entry *entry = *link_to(info, key);
    *found = entry != NULL;
    if (entry) {
        *length = (int)strlen(entry->value);
        if (room)
            argument_copy_text(value, room, entry->value);
    }
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

int info_check(MPI_Info hints)
{
    struct info *info;
    return hints == MPI_INFO_NULL ? MPI_SUCCESS : info_of(hints, &info);
}

bool info_find(MPI_Info hints, const char *key, char value[static MPI_MAX_INFO_VAL])
{
    int length, found = false;
    if (hints != MPI_INFO_NULL)
        fetch(hints, key, value, MPI_MAX_INFO_VAL, &length, &found);
    return found;
}

/* The standard lets spaces surround a boolean. */
static bool is_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    text += strspn(text, " ");
    return strncmp(text, word, length) == 0 && !text[length + strspn(text + length, " ")];
}

int info_read_boolean(MPI_Info hints, const char *key, bool *value)
{
    char text[MPI_MAX_INFO_VAL];
    if (!info_find(hints, key, text))
        return MPI_SUCCESS;
    if (!is_word(text, "true") && !is_word(text, "false"))
        return error_fail(MPI_ERR_INFO_VALUE, "%s is '%s', not 'true' or 'false'", key, text);
    *value = is_word(text, "true");
    return MPI_SUCCESS;
}

int info_from_pairs(const struct info_pair *pairs, int count, MPI_Info *info)
{
    int error = api_info_create(info);
    for (int i = 0; i < count && !error; i++) {
        if (pairs[i].value && (error = api_info_set(*info, pairs[i].key, pairs[i].value)))
            api_info_free(info);
    }
    return error;
}

int info_open(int process_count)
{
    MPI_Info made;
    int error = info_describe_process(0, NULL, &made);
    if (error)
        return error;
    environment = object_of(made, OBJECT_INFO);
    char count[sizeof "2147483647"];
    snprintf(count, sizeof count, "%d", process_count);
    return api_info_set(made, "maxprocs", count);
}

void info_close(void)
{
    MPI_Info made = (MPI_Info)environment;
    environment = NULL;
    api_info_free(&made);
}

int api_info_create(MPI_Info *info)
{
    struct info *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory();
    object_init(&made->object, OBJECT_INFO);
    *info = (MPI_Info)made;
    return MPI_SUCCESS;
}

int api_info_free(MPI_Info *info)
{
    struct info *self;
    int error = changeable_info_of(*info, &self);
    if (error)
        return error;
    while (self->first) {
        struct entry *entry = self->first;
        self->first = entry->next;
        free(entry);
    }
    object_end(&self->object);
    free(self);
    *info = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

int api_info_dup(MPI_Info info, MPI_Info *newinfo)
{
    struct info *self;
    int error = info_of(info, &self);
    if (error || (error = api_info_create(newinfo)))
        return error;
    struct entry **end = &((struct info *)*newinfo)->first;
    pthread_mutex_lock(&mutex);
    for (const struct entry *entry = self->first; entry; entry = entry->next) {
        if ((error = store(end, entry->key, entry->value)))
            break;
        end = &(*end)->next;
    }
    pthread_mutex_unlock(&mutex);
    if (error)
        api_info_free(newinfo);
    return error;
}

int api_info_set(MPI_Info info, const char *key, const char *value)
{
    struct info *self;
    int error = changeable_info_of(info, &self);
    if (error || (error = check_key(key)))
        return error;
    if (strnlen(value, MPI_MAX_INFO_VAL) == MPI_MAX_INFO_VAL)
        return error_fail(MPI_ERR_INFO_VALUE, "the value of '%s' is longer than %d characters", key,
                          MPI_MAX_INFO_VAL - 1);
    pthread_mutex_lock(&mutex);
    error = store(link_to(self, key), key, value);
    pthread_mutex_unlock(&mutex);
    return error;
}

int api_info_delete(MPI_Info info, const char *key)
{
    struct info *self;
    int error = changeable_info_of(info, &self);
    if (error || (error = check_key(key)))
        return error;
    pthread_mutex_lock(&mutex);
    struct entry **link = link_to(self, key), *entry = *link;
    if (entry)
        *link = entry->next;
    else
        error = error_fail(MPI_ERR_INFO_NOKEY, "the info object has no key '%s'", key);
    pthread_mutex_unlock(&mutex);
    free(entry);
    return error;
}

int api_info_get(MPI_Info info, const char *key, int valuelen, char *value, int *flag)
{
    int length, error = argument_check_array("value", value, valuelen);
    return error ? error : fetch(info, key, value, (size_t)valuelen + 1, &length, flag);
}

int api_info_get_string(MPI_Info info, const char *key, int *buflen, char *value, int *flag)
{
    int length = 0, error = argument_check_array("value", value, *buflen);
    if (error || (error = fetch(info, key, value, (size_t)*buflen, &length, flag)))
        return error;
    if (*flag)
        *buflen = length + 1;
    return MPI_SUCCESS;
}

int api_info_get_valuelen(MPI_Info info, const char *key, int *valuelen, int *flag)
{
    return fetch(info, key, NULL, 0, valuelen, flag);
}

int api_info_get_nkeys(MPI_Info info, int *nkeys)
{
    struct info *self;
    int error = info_of(info, &self);
    if (error)
        return error;
    *nkeys = 0;
    pthread_mutex_lock(&mutex);
    for (const struct entry *entry = self->first; entry; entry = entry->next)
        ++*nkeys;
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

int api_info_get_nthkey(MPI_Info info, int n, char *key)
{
    struct info *self;
    int error = info_of(info, &self), passed = 0;
    if (error)
        return error;
    pthread_mutex_lock(&mutex);
    const struct entry *entry = self->first;
    for (; entry && passed != n; entry = entry->next)
        passed++;
    if (entry)
        argument_copy_text(key, MPI_MAX_INFO_KEY, entry->key);
    else
        error = error_fail(MPI_ERR_ARG, "there is no key number %d among %d keys", n, passed);
    pthread_mutex_unlock(&mutex);
    return error;
}
