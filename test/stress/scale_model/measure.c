/* Prints what collectives cost on a pretended machine, a line for each; see table.py.
 *
 *     measure HOSTS RANKS-PER-HOST slot|node|uneven [COLLECTIVE BYTES all|cross|host]...
 *
 * The last word says which ranks are played. */
#include "ompi/coll/catalogue.h"
#include "test/stress/scale_model/machine.h"
#include "test/stress/scale_model/memory.h"
#include "test/stress/scale_model/play.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum sample {
    ALL,
    CROSS, /* the first rank of every host, and all ranks of four hosts */
    HOST,  /* all ranks of the last host */
};

static int choice(const char *word, const char *const names[], int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0)
            return i;
    give_up("unknown word '%s'", word);
}

static size_t number(const char *word, size_t least, size_t most)
{
    size_t value;
    if (param_parse(&(struct param){"a number", PARAM_SIZE, .min = least, .max = most}, word,
                    &value))
        give_up("%s", status_text());
    return value;
}

static bool is_whole(enum sample sample, int host)
{
    return sample == ALL || host == machine.hosts - 1 ||
           (sample == CROSS && (host < 2 || host == machine.hosts / 2));
}

static void measure(struct call call, enum sample sample)
{
    bool *is_played = zeroed((size_t)machine.ranks, sizeof *is_played);
    for (int host = 0; host < machine.hosts; host++)
        for (int at = machine.starts[host]; at < machine.starts[host + 1]; at++)
            is_played[machine.members[at]] =
                is_whole(sample, host) || (sample == CROSS && at == machine.starts[host]);
    struct cost cost = play_call(call, is_played);
    printf("%" PRIu32 " %" PRIu32 " %zu %zu %zu %zu\n", cost.rounds.network, cost.rounds.host,
           cost.link_bytes, cost.scratch_bytes, cost.schedule_bytes, machine.table_bytes);
    free(is_played);
}

int main(int argc, char **argv)
{
    static const char *const layouts[] = {"slot", "node", "uneven"};
    static const char *const samples[] = {"all", "cross", "host"};
    const char *collectives[COLLECTIVE_KINDS];
    for (enum collective_kind each = 0; each < COLLECTIVE_KINDS; each++)
        collectives[each] = collective_entry(each).name;
    if (argc < 4 || argc % 3 != 1)
        give_up("usage: measure HOSTS RANKS-PER-HOST slot|node|uneven "
                "[COLLECTIVE BYTES all|cross|host]...");
    machine_open((int)number(argv[1], 2, 4096), (int)number(argv[2], 2, 256),
                 choice(argv[3], layouts, LENGTH_OF(layouts)));
    for (char **words = argv + 4; *words; words += 3)
        measure((struct call){choice(words[0], collectives, COLLECTIVE_KINDS),
                              number(words[1], 0, 1 << 30)},
                choice(words[2], samples, LENGTH_OF(samples)));
    return EXIT_SUCCESS;
}
