#include "opal/job/job.h"

static enum tern_status refuse(const struct job *job, const void *first, const void *second)
{
    (void)job, (void)first, (void)second;
    return status_fail(TERN_UNAVAILABLE, "the launcher does not offer this");
}

enum tern_status job_spawn(struct job *job, const struct job_program programs[], size_t count,
                           const char *parent_port, struct job_spawn **spawn)
{
    *spawn = NULL;
    return refuse(job, programs + count, parent_port);
}

enum tern_status job_spawn_check(struct job_spawn *spawn)
{
    return refuse(NULL, spawn, NULL);
}

void job_spawn_end(struct job_spawn *spawn, bool has_connected)
{
    (void)spawn, (void)has_connected;
}

enum tern_status job_publish_name(struct job *job, const char *service, const char *port)
{
    return refuse(job, service, port);
}

enum tern_status job_look_up_name(struct job *job, const char *service, char *port, size_t room)
{
    return refuse(job, service, port + room);
}

enum tern_status job_unpublish_name(struct job *job, const char *service, const char *port)
{
    return refuse(job, service, port);
}
