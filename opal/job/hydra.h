/* The requests of PMI-1 that only Hydra serves. Other servers end the job, or never answer. */
#ifndef TERN_OPAL_JOB_HYDRA_H
#define TERN_OPAL_JOB_HYDRA_H

#include "opal/job/client.h"

/* Tern's relay serves these too. */
struct hydra_board {
    struct board board;
    struct job_client *client;
};

struct hydra_board hydra_board_of(struct job_client *client);

extern const struct job_spawner hydra_spawner;

#endif
