#include "bml/rails.h"

enum {
    FIRST_PIECE = 64 << 10, /* on a rail of unknown speed; they then grow with what is measured */
    LEAST_PIECE = 16 << 10,
    PROBE_AFTER = 256 << 20, /* a rail that has been too slow to use may have recovered */
};
static const float FADE = 0.8F;
/* A rail's piece may take this many times as long as the fastest rail's. Rails that wait for one
 * bus or processor seem as fast as their pieces are long, so with 1 a false start would last. */
static const double SLACK = 2;

static void discover(struct bml_rails *rails, struct btl_endpoint *first)
{
    for (struct btl_endpoint *endpoint = first; endpoint && rails->count < BML_MAX_RAILS;
         endpoint = endpoint->next_rail) {
        size_t at = 0;
        while (at < rails->count && rails->rails[at].endpoint != endpoint)
            at++;
        if (at == rails->count)
            rails->rails[rails->count++].endpoint = endpoint;
    }
}

static bool is_measured(const struct bml_rail *rail)
{
    return rail->cost > 0;
}

static double speed_of(const struct bml_rail *rail)
{
    return is_measured(rail) ? 1.0 / rail->cost : 0;
}

/* What is in flight, less the part of the oldest piece that should have come by now. */
static double backlog_of(const struct bml_rail *rail, uint64_t now)
{
    if (!rail->pieces || !is_measured(rail))
        return 0;
    double come = speed_of(rail) * (double)(now - rail->oldest_began);
    double piece = (double)rail->in_flight / (double)rail->pieces;
    return (double)rail->in_flight - (come < piece ? come : piece);
}

static struct bml_rail *needs_probe(struct bml_rails *rails)
{
    for (struct bml_rail *rail = rails->rails; rail < rails->rails + rails->count; rail++)
        if (!rail->pieces && (!is_measured(rail) || rail->passed_over > PROBE_AFTER))
            return rail;
    return NULL;
}

/* Of the rails with room that would not finish last, the one that runs dry first. `*full` says that
 * some rail has no room. */
static struct bml_rail *choose_share(struct bml_rails *rails, struct bml_demand demand,
                                     uint64_t now, size_t *bytes, bool *full)
{
    struct bml_rail *end = rails->rails + rails->count, *best = NULL;
    double work = (double)demand.remaining, total_speed = 0, top_speed = 0;
    for (const struct bml_rail *rail = rails->rails; rail < end; rail++) {
        work += backlog_of(rail, now);
        total_speed += speed_of(rail);
        top_speed = speed_of(rail) > top_speed ? speed_of(rail) : top_speed;
    }
    for (struct bml_rail *rail = rails->rails; rail < end; rail++) {
        if (!is_measured(rail) || rail->pieces >= demand.depth) {
            *full = true;
            continue;
        }
        double speed = speed_of(rail), share = work * speed / total_speed - backlog_of(rail, now);
        if (share < (double)size_min(LEAST_PIECE, demand.remaining) ||
            (best && backlog_of(rail, now) / speed >= backlog_of(best, now) / speed_of(best)))
            continue;
        best = rail;
        size_t trusted = size_max((size_t)rail->measured, FIRST_PIECE);
        size_t in_step =
            size_max((size_t)((double)demand.longest * SLACK * speed / top_speed), LEAST_PIECE);
        *bytes = size_min((size_t)share, size_min(trusted, in_step));
    }
    return best;
}

/* The rail that would be first to finish these bytes. */
static struct bml_rail *choose_soonest(struct bml_rails *rails, size_t bytes)
{
    struct bml_rail *best = rails->rails;
    for (struct bml_rail *rail = best + 1; rail < rails->rails + rails->count; rail++)
        if ((double)(rail->in_flight + bytes) * speed_of(best) <
            (double)(best->in_flight + bytes) * speed_of(rail))
            best = rail;
    return best;
}

bool bml_rails_plan(struct bml_rails *rails, struct btl_endpoint *first, struct bml_demand demand,
                    uint64_t now, struct bml_flight *flight)
{
    discover(rails, first);
    size_t bytes = FIRST_PIECE;
    bool full = false;
    struct bml_rail *rail = needs_probe(rails);
    if (!rail)
        rail = choose_share(rails, demand, now, &bytes, &full);
    if (!rail && full && !demand.insistent)
        return false;
    if (!rail)
        rail = choose_soonest(rails, size_min(bytes, demand.remaining));
    if (demand.remaining < bytes ||
        (demand.remaining < bytes + LEAST_PIECE && rail == choose_soonest(rails, demand.remaining)))
        bytes = demand.remaining;

    *flight = (struct bml_flight){
        .endpoint = rail->endpoint, .rail = rail, .bytes = size_min(bytes, demand.longest)};
    for (const struct btl_endpoint *at = first; at != rail->endpoint; at = at->next_rail)
        flight->index++;
    for (struct bml_rail *other = rails->rails; other < rails->rails + rails->count; other++)
        other->passed_over += flight->bytes;
    return true;
}

void bml_flight_begin(struct bml_flight *flight, size_t bytes, uint64_t now)
{
    struct bml_rail *rail = flight->rail;
    flight->bytes = bytes;
    if (rail->pieces++ == 0)
        rail->oldest_began = now;
    rail->in_flight += bytes;
    if (rail->passed_over > PROBE_AFTER + bytes)
        rail->cost = rail->measured = 0;
    rail->passed_over = 0;
}

void bml_flight_end(const struct bml_flight *flight, bool arrived, uint64_t now)
{
    struct bml_rail *rail = flight->rail;
    rail->pieces--;
    rail->in_flight -= flight->bytes;
    if (!arrived)
        return;
    float bytes = (float)flight->bytes;
    rail->measured = rail->measured * FADE + bytes;
    estimate_add(&rail->cost, (float)(now - rail->oldest_began + 1) / bytes,
                 bytes / rail->measured);
    rail->oldest_began = now;
}
