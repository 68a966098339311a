#include "store/sg_counters.h"

#include "store/sg_node.h"


/* clang-format off */

const uint64_t sg_bounds[SG_TIMES][SG_BOUNDS] = {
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

    for (i = 0; i < SG_BOUNDS && time > sg_bounds[which][i]; i++) {
        /* void */
    }

    sg_count(time[which].bucket[i], 1);

    if (time) {
        sg_count(time[which].sum, time);
    }
}


static sg_memory_part_t
sg_part_of(const char *name, const sg_table_t *table)
{
    return (sg_memory_part_t){ name, sg_table_used(table, sg_now()),
                               sg_table_size(table) };
}


/* Without the lock: a gauge may be off by what changes meanwhile. */
void
sg_counters_read(sg_metrics_t *reading)
{
    size_t             i, j, records = 0;
    sg_zone_t         *zone = sg_node.zone;
    sg_lease_record_t *record;
    ngx_atomic_t      *sum = (ngx_atomic_t *) &reading->counters;

    ngx_memzero(reading, sizeof(sg_metrics_t));

    for (i = 0; i < SG_STRIPES; i++) {
        for (j = 0; j < sizeof(sg_counters_t) / sizeof(ngx_atomic_t); j++) {
            sum[j] += ((ngx_atomic_t *) &zone->counters[i])[j];
        }
    }

    for (i = 0; i < zone->leases.used; i++) {
        record = &zone->leases.records[i];
        records += record->owner != 0;
        reading->slots += record->occupies && record->workspace[0] != '~';
    }

    reading->waiting = zone->leases.waiting;
    reading->part[0] = sg_part_of("windows", &zone->callers);
    reading->part[1] = sg_part_of("addresses", &zone->addresses);
    reading->part[2] = sg_part_of("blocks", &zone->blocks);
    reading->part[3] = sg_part_of("pauses", &zone->pauses);
    reading->part[4] = sg_part_of("usage", &zone->tallies);
    reading->part[5] = (sg_memory_part_t){ "leases", records,
                                           zone->leases.size };
    reading->part[6] = (sg_memory_part_t){
        "keys", ngx_min(zone->ring_cache.head, zone->ring_cache.size),
        zone->ring_cache.size
    };
}
