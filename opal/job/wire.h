/* The text of PMI-1, shared by the client and by mpirun: lines of space-separated key=value.
 *
 * Tern's mpirun adds some things, which other clients ignore. Its reply to init also carries the
 * job's attributes, to save their round trips. It gives each rank a lifeline: a pipe that closes
 * when mpirun ends. It calls back a rank that has lost its socket. And it spawns. */
#ifndef TERN_OPAL_JOB_WIRE_H
#define TERN_OPAL_JOB_WIRE_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* DESCRIPTOR:INODE of that pipe. */
#define WIRE_LIFELINE_VARIABLE "TERN_LIFELINE_FD"
/* A rank's application number, when mpirun runs several programs through another launcher that sees
 * only one. */
#define WIRE_PROGRAM_VARIABLE "TERN_APPNUM"
/* A rank sets this when it joins. A program that the rank starts also inherits the launcher's
 * variables, and this one tells it not to use them. It holds a hash of their values, so it has no
 * effect under a new launcher. */
#define WIRE_JOINED_VARIABLE "TERN_JOINED"
/* Set if the launcher's PMI_process_mapping would show one host as several. */
#define WIRE_NO_MAPPING_VARIABLE "TERN_NO_MAPPING"
#define WIRE_UNIVERSE_VARIABLE "MPIEXEC_UNIVERSE_SIZE"
/* The hosts of a job of one rank that mpirun has handed to srun, as for --host. The mpirun that
 * adopts the rank spawns on them. */
#define WIRE_SLOTS_VARIABLE "TERN_SLOTS"
#define WIRE_ABORTS_KEY "reports_aborts"
/* How many times the rank has joined. Only Tern's servers give it. */
#define WIRE_JOINS_KEY "tern_joins"
/* Tern's relay, which passes published names on to its own launcher, gives this. */
#define WIRE_BOARD_KEY "tern_board"
#define WIRE_MAPPING_KEY "PMI_process_mapping"

/* A rank that has lost its socket sends this signal to the pid in the variable, with a value of
 * RANK << 32 | DESCRIPTOR. mpirun connects to /proc/PID/fd/DESCRIPTOR, and sends the lifeline and
 * one of the three commands. Only mpirun's user can signal it, from any network namespace. Should
 * the pid be another process's by now, that ignores the signal. */
#define WIRE_MPIRUN_VARIABLE "TERN_MPIRUN_PID"
#define WIRE_CALL_SIGNAL SIGURG
#define WIRE_CALL_WELCOME "welcome"
#define WIRE_CALL_ALONE "alone" /* the caller descends from the process that has joined */
#define WIRE_CALL_TAKEN "taken"

/* The requests to spawn: with size=N and the file of a spawn_request; with id=N; and with id=N
 * connected=0|1. Each is answered by the state: id=N, and a text if the children cannot connect. */
#define WIRE_SPAWN "tern_spawn"
#define WIRE_SPAWN_CHECK "tern_spawn_check"
#define WIRE_SPAWN_END "tern_spawn_end"
#define WIRE_SPAWN_STATE "tern_spawn_state"
/* An adopted rank sends this in place of finalize if it must outlast its children. The answer is
 * the same command with status=N, once they have all ended. */
#define WIRE_SPAWN_WAIT "tern_spawn_wait"
enum { WIRE_SPAWN_MAX = 1 << 20 };
/* The port that a spawned rank connects to. */
#define WIRE_PARENT_VARIABLE "TERN_PARENT_PORT"
/* A relay finds its spawn's id in this variable under PMIx, and under this key under Hydra. */
#define WIRE_SPAWN_KEY "TERN_SPAWN_ID"

/* The options with which the library has mpirun run: to serve a process that no mpirun started, to
 * stand between another launcher and a spawned rank, and to answer a spawn_request with a line of
 * this prefix and HOST:COUNT,... */
#define WIRE_ADOPT_OPTION "--adopt"
#define WIRE_RELAY_OPTION "--relay"
#define WIRE_PLACE_OPTION "--place-spawn"
#define WIRE_HOSTS_PREFIX "hosts="

/* Each counts the terminating null. */
enum { WIRE_NAME_MAX = 256, WIRE_KEY_MAX = 64, WIRE_VALUE_MAX = 1024, WIRE_LINE_MAX = 2048 };

/* Copies a field's value. False if the line has no such field, or the value does not fit. */
bool wire_field(const char *line, const char *key, char *value, size_t room);

bool wire_field_is(const char *line, const char *key, const char *expected);

/* The decimal number in `text`, or -1 if that is null or not a number in 0..INT32_MAX. */
int32_t wire_number(const char *text);

int32_t wire_number_field(const char *line, const char *key);

/* The code of an abort request, which may be negative. */
long wire_abort_code(const char *line);

/* A last field named `text` takes the rest of the line, blanks and all. Null if there is none. */
const char *wire_text(const char *line);

/* Sends a short line with a descriptor. False, with errno set, if it can't. */
bool wire_send(int socket, const char *line, int descriptor);

/* As recv. A descriptor that comes replaces `*descriptor`, which is closed unless it is -1. */
ssize_t wire_receive(int socket, char *text, size_t room, int flags, int *descriptor);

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
