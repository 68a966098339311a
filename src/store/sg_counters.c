#include "store/sg_counters.h"


/* clang-format off */

const uint64_t sg_histogram_bounds[SG_TIMES][SG_BOUNDS] = {
    [SG_TIME_QUEUE] = {
        0, 10000, 25000, 50000, 100000, 250000, 500000,
        1000000, 2500000, 5000000, 10000000, 30000000, 60000000 },
    [SG_TIME_BACKEND] = {
        10000, 50000, 100000, 250000, 500000, 1000000, 2500000,
        5000000, 10000000, 20000000, 30000000, 60000000, 180000000 },
    [SG_TIME_REDIS] = {
        100, 250, 500, 1000, 2500, 5000, 10000,
        25000, 50000, 100000, 200000, 500000, 1000000 },
};

/* clang-format on */

sg_counters_t *sg_counters;


void
sg_counters_observe(sg_time_e which, uint64_t time)
{
    size_t i;

    for (i = 0; i < SG_BOUNDS && time > sg_histogram_bounds[which][i]; i++) {
        /* void */
    }

    sg_count(time[which].bucket[i], 1);

    if (time) {
        sg_count(time[which].sum, time);
    }
}
