/* Keys, and the attributes cached under them on any kind of object.
 *
 * Any thread may make any call. The user's callbacks run with no lock held, so they may use MPI,
 * and the code with which one fails is returned unchanged. `handle` is what they are given. */
#ifndef TERN_OMPI_CORE_ATTRIBUTE_H
#define TERN_OMPI_CORE_ATTRIBUTE_H

#include <mpi.h>

/* A key serves one kind of object only. */
enum attribute_owner { ATTRIBUTE_COMM, ATTRIBUTE_TYPE, ATTRIBUTE_WINDOW };

/* The ABI's null and duplicating functions are understood. */
struct attribute_callbacks {
    union {
        MPI_Comm_copy_attr_function *copy_comm;
        MPI_Type_copy_attr_function *copy_type;
    };
    union {
        MPI_Comm_delete_attr_function *delete_comm;
        MPI_Type_delete_attr_function *delete_type;
        MPI_Win_delete_attr_function *delete_window;
    };
    void *extra_state;
};

/* One object's attributes. All zero is empty. */
struct attributes {
    struct attribute *newest;
};

int attribute_create_key(enum attribute_owner owner, struct attribute_callbacks callbacks,
                         int *keyval);

/* The key lives on until the last attribute under it goes. */
int attribute_free_key(enum attribute_owner owner, int *keyval);

int attribute_set(struct attributes *attributes, enum attribute_owner owner, void *handle,
                  int keyval, void *value);

/* `value` is the user's argument: the address of a pointer. */
int attribute_get(const struct attributes *attributes, enum attribute_owner owner, int keyval,
                  void *value, int *flag);

int attribute_delete(struct attributes *attributes, enum attribute_owner owner, void *handle,
                     int keyval);

/* For a duplicate, whose attributes are empty. After a failure they are empty again: what had been
 * copied has been deleted. */
int attribute_copy_all(const struct attributes *from, void *from_handle, struct attributes *to,
                       void *to_handle);

/* For freeing an object. Deletes the newest first, and stops at a callback that fails, whose
 * attribute stays: the object should then stay too. */
int attribute_delete_all(struct attributes *attributes, void *handle);

/* Frees the attributes without calling the user. */
void attribute_discard_all(struct attributes *attributes);

/* Frees the keys that are left, once no attribute will be used or discarded again. */
void attribute_close(void);

#endif
