/* The text of PMI-1, shared by the client and by mpirun: lines of space-separated key=value.
 *
 * Tern's mpirun adds two things, which other clients ignore. Its reply to init also carries the
 * job's attributes, to save their round trips. And it gives each rank a lifeline: a pipe that
 * closes when mpirun ends. */
#ifndef TERN_OPAL_JOB_WIRE_H
#define TERN_OPAL_JOB_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* DESCRIPTOR:INODE of that pipe. */
#define WIRE_LIFELINE_VARIABLE "TERN_LIFELINE_FD"
/* A rank's application number, when mpirun runs several programs through another launcher that sees
 * only one. */
#define WIRE_PROGRAM_VARIABLE "TERN_APPNUM"
#define WIRE_ABORTS_KEY "reports_aborts"
#define WIRE_MAPPING_KEY "PMI_process_mapping"

/* Each counts the terminating null. */
enum { WIRE_NAME_MAX = 256, WIRE_KEY_MAX = 64, WIRE_VALUE_MAX = 1024, WIRE_LINE_MAX = 2048 };

/* Copies a field's value. False if the line has no such field, or the value does not fit. */
bool wire_field(const char *line, const char *key, char *value, size_t room);

bool wire_field_is(const char *line, const char *key, const char *expected);

/* The decimal number in `text`, or -1 if that is null or not a number in 0..INT32_MAX. */
int32_t wire_number(const char *text);

/* A process's status has eight bits, and a failure must not wrap round to success. */
static inline int wire_exit_status(long code)
{
    int status = (int)((unsigned long)code & 0xff);
    return code && !status ? 1 : status;
}

/* Lists the ranks on `rank`'s host, given "(vector,BLOCK,...)", which repeats until it covers the
 * job. A block is "(first host,hosts,ranks on each)", a lone host for one rank, or "[BLOCK,...]xN"
 * for N rounds of those. Returns their count, or for every rank 0 if the text is malformed. With
 * null `ranks` it only counts. */
uint32_t wire_local_ranks(const char *mapping, uint32_t rank, uint32_t size, uint32_t *ranks);

/* The host of `rank` in such a mapping, or a negative number if the text is malformed. It takes
 * time in proportion to the text, whatever the rank. */
int64_t wire_node_of(const char *mapping, uint32_t rank);

/* The host of each of `size` ranks, in one pass over a mapping that wire_local_ranks accepts. */
void wire_list_nodes(const char *mapping, uint32_t size, uint32_t *nodes);

#endif
