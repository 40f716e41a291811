/* Joins its job, then makes one call of the exchange for each line of its input, "CALL NUMBER KEY",
 * and prints the result. */
#include "opal/job/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_status(enum tern_status status)
{
    puts(status == TERN_OK          ? "ok"
         : status == TERN_PENDING   ? "pending"
         : status == TERN_NOT_FOUND ? "absent"
                                    : "failed");
}

static void print_value(struct exchange *exchange, uint32_t rank, const char *key)
{
    char value[1024];
    size_t bytes = sizeof value;
    enum tern_status status = exchange->get(exchange, rank, key, value, &bytes);
    if (status == TERN_OK)
        printf("%.*s\n", (int)bytes, value);
    else
        print_status(status);
}

int main(void)
{
    struct job *job;
    if (job_join(&job) != TERN_OK)
        return EXIT_FAILURE;
    struct exchange *exchange = &job->exchange;
    setlinebuf(stdout);
    for (char call[16], number[16], key[33]; scanf("%15s %15s %32s", call, number, key) == 3;) {
        uint32_t rank = (uint32_t)strtoul(number, NULL, 10);
        if (strcmp(call, "put") == 0)
            print_status(exchange->put(exchange, key, key, strlen(key)));
        else if (strcmp(call, "fence") == 0)
            print_status(exchange->fence(exchange));
        else if (strcmp(call, "fetch") == 0)
            print_status(exchange->fetch(exchange, rank));
        else if (strcmp(call, "get") == 0)
            print_value(exchange, rank, key);
        else if (strcmp(call, "node") == 0)
            printf("%u\n", exchange->node_of(exchange, rank));
        else if (strcmp(call, "abort") == 0)
            job_abort(job, (int)rank);
        else
            break;
    }
    job_leave(job);
    return EXIT_SUCCESS;
}
