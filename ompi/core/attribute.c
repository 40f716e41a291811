#include "ompi/core/attribute.h"

#include "ompi/core/argument.h"
#include "opal/util/ids.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

/* Above the ABI's predefined keys. */
enum { FIRST_KEYVAL = 1024 };

struct key {
    int keyval;
    enum attribute_owner owner;
    struct attribute_callbacks callbacks;
    size_t references; /* the user's, and one for each attribute */
    bool freed;        /* the user's reference is gone */
};

struct attribute {
    struct attribute *older;
    struct key *key;
    void *value;
    bool dying; /* its delete callback is running: it can be read, but not deleted again */
};

/* Guards the keys and every object's attributes. Static functions expect it held. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct ids keys;

static const char *const owner_names[] = {[ATTRIBUTE_COMM] = "communicators",
                                          [ATTRIBUTE_TYPE] = "datatypes",
                                          [ATTRIBUTE_WINDOW] = "windows"};

static int find_key(enum attribute_owner owner, int keyval, struct key **key)
{
    *key = ids_find_index(&keys, (int64_t)keyval - FIRST_KEYVAL);
    if (keyval == MPI_KEYVAL_INVALID)
        return error_fail(MPI_ERR_KEYVAL, "the key is MPI_KEYVAL_INVALID");
    if (!*key)
        return error_fail(MPI_ERR_KEYVAL, "key %d was not created by this program, or was freed",
                          keyval);
    if ((*key)->owner != owner)
        return error_fail(MPI_ERR_KEYVAL, "key %d is for %s, not %s", keyval,
                          owner_names[(*key)->owner], owner_names[owner]);
    return MPI_SUCCESS;
}

static void release_key(struct key *key)
{
    if (--key->references == 0) {
        ids_release(&keys, (uint32_t)(key->keyval - FIRST_KEYVAL));
        free(key);
    }
}

static int new_attribute(struct key *key, void *value, struct attribute **attribute)
{
    *attribute = malloc(sizeof **attribute);
    if (!*attribute)
        return error_no_memory();
    **attribute = (struct attribute){.key = key, .value = value};
    key->references++;
    return MPI_SUCCESS;
}

static void free_attribute(struct attribute *attribute)
{
    release_key(attribute->key);
    free(attribute);
}

static void push(struct attributes *attributes, struct attribute *attribute)
{
    attribute->older = attributes->newest;
    attributes->newest = attribute;
}

static struct attribute *pop(struct attributes *attributes)
{
    struct attribute *attribute = attributes->newest;
    if (attribute)
        attributes->newest = attribute->older;
    return attribute;
}

static void discard(struct attributes *attributes)
{
    while (attributes->newest)
        free_attribute(pop(attributes));
}

static int callback_result(const char *kind, const struct key *key, int code)
{
    if (code == MPI_SUCCESS)
        return MPI_SUCCESS;
    return error_fail(code, "the %s callback of key %d returned %d", kind, key->keyval, code);
}

static int call_delete(const struct attribute *attribute, void *handle)
{
    const struct key *key = attribute->key;
    const struct attribute_callbacks *user = &key->callbacks;
    if (!user->delete_comm)
        return MPI_SUCCESS;
    pthread_mutex_unlock(&mutex);
    int code = key->owner == ATTRIBUTE_COMM
                   ? user->delete_comm(handle, key->keyval, attribute->value, user->extra_state)
               : key->owner == ATTRIBUTE_TYPE
                   ? user->delete_type(handle, key->keyval, attribute->value, user->extra_state)
                   : user->delete_window(handle, key->keyval, attribute->value, user->extra_state);
    pthread_mutex_lock(&mutex);
    return callback_result("delete", key, code);
}

/* Replaces the value by its copy, if `*wanted`. */
static int call_copy(struct attribute *attribute, void *handle, int *wanted)
{
    const struct key *key = attribute->key;
    const struct attribute_callbacks *user = &key->callbacks;
    *wanted = user->copy_comm == MPI_COMM_DUP_FN;
    if (*wanted || !user->copy_comm)
        return MPI_SUCCESS;
    void *in = attribute->value, *out = &attribute->value;
    pthread_mutex_unlock(&mutex);
    int code = key->owner == ATTRIBUTE_COMM
                   ? user->copy_comm(handle, key->keyval, user->extra_state, in, out, wanted)
                   : user->copy_type(handle, key->keyval, user->extra_state, in, out, wanted);
    pthread_mutex_lock(&mutex);
    return callback_result("copy", key, code);
}

/* Deletes the attributes under `keyval`, or all for MPI_KEYVAL_INVALID. A callback may change the
 * list in any way, so each search starts afresh. */
static int delete_matching(struct attributes *attributes, void *handle, int keyval)
{
    for (;;) {
        struct attribute *victim = attributes->newest;
        while (victim &&
               (victim->dying || (keyval != MPI_KEYVAL_INVALID && victim->key->keyval != keyval)))
            victim = victim->older;
        if (!victim)
            return MPI_SUCCESS;
        victim->dying = true;
        int error = call_delete(victim, handle);
        victim->dying = false;
        if (error)
            return error;
        struct attribute **link = &attributes->newest;
        while (*link != victim)
            link = &(*link)->older;
        *link = victim->older;
        free_attribute(victim);
    }
}

int attribute_create_key(enum attribute_owner owner, struct attribute_callbacks callbacks,
                         int *keyval)
{
    struct key *key = malloc(sizeof *key);
    if (!key)
        return error_no_memory();
    pthread_mutex_lock(&mutex);
    int number = ids_add_index(&keys, key);
    *key = (struct key){
        .keyval = FIRST_KEYVAL + number, .owner = owner, .callbacks = callbacks, .references = 1};
    pthread_mutex_unlock(&mutex);
    if (number < 0) {
        free(key);
        return error_no_memory();
    }
    *keyval = FIRST_KEYVAL + number;
    return MPI_SUCCESS;
}

int attribute_free_key(enum attribute_owner owner, int *keyval)
{
    struct key *key;
    pthread_mutex_lock(&mutex);
    int error = find_key(owner, *keyval, &key);
    if (!error) {
        if (!key->freed) {
            key->freed = true;
            release_key(key);
        }
        *keyval = MPI_KEYVAL_INVALID;
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int attribute_set(struct attributes *attributes, enum attribute_owner owner, void *handle,
                  int keyval, void *value)
{
    struct key *key;
    struct attribute *attribute;
    pthread_mutex_lock(&mutex);
    int error = find_key(owner, keyval, &key);
    if (!error)
        error = new_attribute(key, value, &attribute);
    if (!error) {
        error = delete_matching(attributes, handle, keyval);
        if (error)
            free_attribute(attribute);
        else
            push(attributes, attribute);
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int attribute_get(const struct attributes *attributes, enum attribute_owner owner, int keyval,
                  void *value, int *flag)
{
    int error = argument_check_pointer("attribute_val", value);
    if (error)
        return error;
    struct key *key;
    pthread_mutex_lock(&mutex);
    error = find_key(owner, keyval, &key);
    const struct attribute *attribute = error ? NULL : attributes->newest;
    while (attribute && attribute->key != key)
        attribute = attribute->older;
    if (attribute)
        memcpy(value, (const void *)&attribute->value, sizeof attribute->value);
    *flag = attribute != NULL;
    pthread_mutex_unlock(&mutex);
    return error;
}

int attribute_delete(struct attributes *attributes, enum attribute_owner owner, void *handle,
                     int keyval)
{
    struct key *key;
    pthread_mutex_lock(&mutex);
    int error = find_key(owner, keyval, &key);
    if (!error)
        error = delete_matching(attributes, handle, keyval);
    pthread_mutex_unlock(&mutex);
    return error;
}

int attribute_copy_all(const struct attributes *from, void *from_handle, struct attributes *to,
                       void *to_handle)
{
    /* Callbacks may change the original, so work from a snapshot, which has the oldest on top. */
    struct attributes snapshot = {0};
    struct attribute *copy;
    int error = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    for (const struct attribute *each = from->newest; each && !error; each = each->older) {
        error = new_attribute(each->key, each->value, &copy);
        if (!error)
            push(&snapshot, copy);
    }
    while (!error && (copy = pop(&snapshot))) {
        int wanted;
        error = call_copy(copy, from_handle, &wanted);
        if (wanted && !error)
            push(to, copy);
        else
            free_attribute(copy);
    }
    discard(&snapshot);
    if (error) {
        char message[STATUS_TEXT_MAX];
        argument_copy_text(message, sizeof message, status_text());
        while ((copy = pop(to))) {
            call_delete(copy, to_handle);
            free_attribute(copy);
        }
        status_describe("%s", message);
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int attribute_delete_all(struct attributes *attributes, void *handle)
{
    pthread_mutex_lock(&mutex);
    int error = delete_matching(attributes, handle, MPI_KEYVAL_INVALID);
    pthread_mutex_unlock(&mutex);
    return error;
}

void attribute_discard_all(struct attributes *attributes)
{
    pthread_mutex_lock(&mutex);
    discard(attributes);
    pthread_mutex_unlock(&mutex);
}

void attribute_close(void)
{
    pthread_mutex_lock(&mutex);
    for (uint32_t index = 0; index < keys.capacity; index++)
        free(ids_find_index(&keys, index));
    ids_destroy(&keys);
    pthread_mutex_unlock(&mutex);
}
