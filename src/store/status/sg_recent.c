#include "store/status/sg_recent.h"

#include "store/sg_node.h"
#include "store/status/sg_metrics.h"


#define sg_samples_newest(samples)                                             \
    ((samples)->taken[((samples)->oldest + SG_SAMPLES - 1) % SG_SAMPLES])

#define sg_sample_is_due(samples, now)                                         \
    (sg_samples_newest(samples) == 0                                           \
     || (now) >= sg_samples_newest(samples) + SG_SAMPLE_INTERVAL)


static void
sg_recent_replace_oldest(sg_zone_t *zone, uint64_t now)
{
    size_t i = zone->samples.oldest;

    sg_metrics_sum(&zone->samples.counters[i]);
    sg_server_table_sample(&zone->servers, i);

    zone->samples.taken[i] = now;
    zone->samples.oldest = (i + 1) % SG_SAMPLES;
}


void
sg_recent_sample(void)
{
    size_t        i;
    uint64_t      now;
    sg_samples_t *samples = &sg_node.zone->samples;

    if (!sg_sample_is_due(samples, sg_now())) {
        return;
    }

    now = sg_zone_lock_now(sg_node.zone);

    if (sg_samples_newest(samples) == 0) {
        /* The node has just started, and all samples are rightly zeroes. */

        for (i = 0; i < SG_SAMPLES; i++) {
            samples->taken[i] = now;
        }

    } else if (sg_sample_is_due(samples, now)) {
        sg_recent_replace_oldest(sg_node.zone, now);
    }

    sg_zone_unlock(sg_node.zone);
}


uint64_t
sg_recent_counters(sg_counters_t *recent)
{
    size_t        i;
    uint64_t      time;
    sg_samples_t *samples = &sg_node.zone->samples;
    ngx_atomic_t *then, *count = (ngx_atomic_t *) recent;

    time = sg_zone_lock_now(sg_node.zone);
    time -= samples->taken[samples->oldest];
    then = (ngx_atomic_t *) &samples->counters[samples->oldest];

    sg_metrics_sum(recent);

    for (i = 0; i < sizeof(sg_counters_t) / sizeof(ngx_atomic_t); i++) {
        count[i] -= then[i];
    }

    sg_zone_unlock(sg_node.zone);

    return time;
}
