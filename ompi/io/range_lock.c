#include "ompi/io/range_lock.h"

#include "opal/sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PROBE_BASE (INT64_C(1) << 62)

static bool set(const struct storage *storage, int command, short type, struct span range)
{
    struct flock lock = {
        .l_type = type, .l_start = (off_t)range.begin, .l_len = (off_t)span_bytes(range)};
    return TEMP_FAILURE_RETRY(fcntl(storage->descriptor, command, &lock)) == 0;
}

/* A shared lock takes a descriptor that can read. */
static short type_for(const struct storage *storage, enum range_mode mode)
{
    return mode == RANGE_SHARED && storage->readable ? F_RDLCK : F_WRLCK;
}

static bool is_held(const struct storage *storage, struct span range)
{
    for (const struct link *link = storage->locks.next; link != &storage->locks;
         link = link->next) {
        const struct span other = CONTAINER_OF(link, struct range_lock, held)->range;
        if (other.begin < range.end && range.begin < other.end)
            return true;
    }
    return false;
}

/* The kernel takes all threads for one owner, and merges their locks. So they keep their ranges
 * apart themselves, shared ones too. */
int range_lock_take(struct range_lock *lock, struct storage *storage, struct span range,
                    enum range_mode mode)
{
    lock->storage = NULL;
    if (mode == RANGE_UNLOCKED)
        return MPI_SUCCESS;
    lock->storage = storage;
    lock->range = range;
    pthread_mutex_lock(&storage->mutex);
    while (is_held(storage, range))
        pthread_cond_wait(&storage->unlocked, &storage->mutex);
    list_append(&storage->locks, &lock->held);
    pthread_mutex_unlock(&storage->mutex);
    if (set(storage, F_OFD_SETLKW, type_for(storage, mode), range))
        return MPI_SUCCESS;
    int error = storage_fail("lock", storage->name);
    range_lock_drop(lock);
    return error;
}

void range_lock_drop(struct range_lock *lock)
{
    struct storage *storage = lock->storage;
    if (!storage)
        return;
    lock->storage = NULL;
    set(storage, F_OFD_SETLK, F_UNLCK, lock->range);
    pthread_mutex_lock(&storage->mutex);
    list_remove(&lock->held);
    pthread_cond_broadcast(&storage->unlocked);
    pthread_mutex_unlock(&storage->mutex);
}

static struct span byte_at(int64_t offset)
{
    return (struct span){(size_t)offset, (size_t)offset + 1};
}

/* Each probe has a byte of its own, so that another job's is not taken for it. */
int64_t range_probe_set(const struct storage *storage)
{
    const int64_t offset = PROBE_BASE + (int64_t)(clock_nanoseconds() % (PROBE_BASE / 2));
    return set(storage, F_OFD_SETLK, type_for(storage, RANGE_SHARED), byte_at(offset)) ? offset : 0;
}

bool range_probe_is_seen(const struct storage *storage, int64_t offset)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    return offset && TEMP_FAILURE_RETRY(fcntl(storage->descriptor, F_OFD_GETLK, &lock)) == 0 &&
           lock.l_type != F_UNLCK && lock.l_start == offset;
}

void range_probe_clear(const struct storage *storage, int64_t offset)
{
    if (offset)
        set(storage, F_OFD_SETLK, F_UNLCK, byte_at(offset));
}
