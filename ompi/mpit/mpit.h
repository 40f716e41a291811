/* The tool information interface. It works before MPI_Init and after MPI_Finalize, has no error
 * handlers, and keeps all its state behind one mutex, which a callback may take again. The engine's
 * lock is taken inside that mutex, never around it. */
#ifndef TERN_OMPI_MPIT_MPIT_H
#define TERN_OMPI_MPIT_MPIT_H

#include "ompi/core/api.h"
#include "pml/observe/inspect.h"

/* ---- attach.c ---- */

/* Null before MPI_Init and after MPI_Finalize. */
extern struct pml *mpit_engine;

/* Every call begins with the first, which fails unless MPI_T is initialised, and ends with the
 * second whatever happens. That returns its argument. */
int mpit_enter(void);
int mpit_leave(int error);

/* Tells the engine which counters and events are now in use. */
void mpit_renew_interest(void);

bool mpit_is_internal(uint32_t context);

/* A handle is the address of a link that begins its object, and is valid while a list holds it. */
bool mpit_holds(const struct link *list, const void *handle);

/* ---- catalogue.c ---- */

/* The name of each item of one kind; null for any other index. An item keeps its index. */
typedef const char *mpit_names(int index);

/* These implement whole MPI_T calls, with mpit_enter and mpit_leave. */
int mpit_get_num(mpit_names *names, int *count);
int mpit_get_index(mpit_names *names, const char *name, int *index);

/* Enters, and checks the index. */
int mpit_enter_at(mpit_names *names, int index);

/* These store results, for which the caller may have passed a null pointer. */
void mpit_give_text(const char *text, char *buffer, int *length);
void mpit_give(int value, int *to);
void mpit_give_type(MPI_Datatype type, const struct param *choices, MPI_Datatype *datatype,
                    MPI_T_enum *enumtype);

/* ---- control.c ---- */

mpit_names control_name;

/* Whether the handle is the enumeration of a control variable. */
bool control_has_enum(const void *handle);
void control_free_handles(void);

/* ---- performance.c ---- */

mpit_names performance_name;
bool performance_counts(void);

/* Called just after the engine opens, and just before it closes. */
void performance_attach(void);
void performance_detach(void);
void performance_free_sessions(void);

/* ---- events.c ---- */

mpit_names event_name;
extern const struct param event_elements;

/* A bit for each enum pml_event_kind. */
unsigned events_wanted(void);

/* Runs the callbacks for the events that wait. */
void events_deliver(void);
void events_free_registrations(void);

#endif
