#include "store/status/sg_metrics.h"

#include "store/sg_node.h"


static sg_memory_part_t
sg_part_of(const char *name, const sg_table_t *table)
{
    return (sg_memory_part_t){ name, sg_table_used(table, sg_now()),
                               sg_table_size(table) };
}


void
sg_metrics_sum(sg_counters_t *counters)
{
    size_t        i, j;
    ngx_atomic_t *sum = (ngx_atomic_t *) counters;

    ngx_memzero(counters, sizeof(sg_counters_t));

    for (i = 0; i < SG_STRIPES; i++) {
        for (j = 0; j < sizeof(sg_counters_t) / sizeof(ngx_atomic_t); j++) {
            sum[j] += ((ngx_atomic_t *) &sg_node.zone->counters[i])[j];
        }
    }
}


/*
 * This does not lock the zone, so a gauge may be off by what changes meanwhile.
 */
sg_lease_gauges_t
sg_metrics_leases(void)
{
    size_t             i;
    sg_zone_t         *zone = sg_node.zone;
    sg_lease_record_t *record;
    sg_lease_gauges_t  gauges = { .waiting = zone->leases.waiting };

    for (i = 0; i < zone->leases.used; i++) {
        record = &zone->leases.records[i];
        gauges.records += record->owner != 0;
        gauges.waiting += record->owner != 0 && record->waits_in_redis;

        if (record->occupies && record->workspace[0] != '~') {
            gauges.slots += record->slots;
        }
    }

    return gauges;
}


void
sg_metrics_read(sg_metrics_t *metrics)
{
    sg_zone_t *zone = sg_node.zone;

    sg_metrics_sum(&metrics->counters);

    metrics->leases = sg_metrics_leases();
    metrics->part[0] = sg_part_of("windows", &zone->callers);
    metrics->part[1] = sg_part_of("addresses", &zone->addresses);
    metrics->part[2] = sg_part_of("blocks", &zone->blocks);
    metrics->part[3] = sg_part_of("pauses", &zone->pauses);
    metrics->part[4] = sg_part_of("usage", &zone->tallies);
    metrics->part[5] = (sg_memory_part_t){ "leases", metrics->leases.records,
                                           zone->leases.size };
    metrics->part[6] = (sg_memory_part_t){
        "keys", ngx_min(zone->ring_cache.head, zone->ring_cache.size),
        zone->ring_cache.size
    };
}


void
sg_make_label(u_char *name, size_t len)
{
    u_char *p;

    for (p = name; p < name + len; p++) {
        if (*p < ' ' || *p > '~' || *p == '"' || *p == '\\') {
            *p = '?';
        }
    }
}
