/* Where a parameter's text comes from. The first of these that has it counts: an override, --mca,
 * the environment, the --tune files from left to right, the user's file, the system's file.
 * Files are read once, on first use. */
#ifndef TERN_OPAL_PARAM_SOURCES_H
#define TERN_OPAL_PARAM_SOURCES_H

#include "opal/param/file.h"
#include "opal/param/param.h"

#define PARAM_PREFIX "TERN_MCA_"
/* --mca sets a variable with this prefix as well as the TERN_MCA_ one. While the two are equal, the
 * source is reported as "--mca". */
#define PARAM_OPTION_PREFIX "TERN_GIVEN_"
/* The --tune files, separated by commas. Two commas stand for one in a path. */
#define PARAM_TUNE_VARIABLE "TERN_TUNE"
/* Other directories for the user's file and for the system's. */
#define PARAM_USER_DIR_VARIABLE "TERN_USERCONFDIR"
#define PARAM_SYSTEM_DIR_VARIABLE "TERN_SYSCONFDIR"

/* The user's file and the system's, whether they exist or not. The first is "" with no HOME. */
struct param_paths {
    char user[1024], system[1024];
};
struct param_paths param_paths(void);

/* Reads the files, once. Fails if one could not be read or parsed. */
enum tern_status param_sources_load(void);

/* Calls `visit` for each setting in the environment and the files, in order of precedence. */
typedef void param_visitor(const char *name, const char *source, void *context);
void param_sources_visit(param_visitor *visit, void *context);

/* The variables that mca_base_env_list and then the files' -x lines ask for, in order of
 * precedence. Each entry's name is NAME=VALUE, or NAME for one that is only to be passed on. */
enum tern_status param_variables(const struct param_entry **list);

/* mca_base_env_list and its delimiter, for the reference page. */
extern const struct param_table param_env_list_table;

#endif
