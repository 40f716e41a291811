#include "ompi/core/name.h"

#include "ompi/core/argument.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void name_set(char name[static MPI_MAX_OBJECT_NAME], const char *text)
{
    pthread_mutex_lock(&mutex);
    int length = argument_copy_text(name, MPI_MAX_OBJECT_NAME, text);
    while (length && name[length - 1] == ' ')
        name[--length] = '\0';
    pthread_mutex_unlock(&mutex);
}

int name_get(char *to, const char *name)
{
    pthread_mutex_lock(&mutex);
    int length = argument_copy_text(to, MPI_MAX_OBJECT_NAME, name);
    pthread_mutex_unlock(&mutex);
    return length;
}
