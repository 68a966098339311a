#include "core/base/sg_assert.h"
#include "gate/sg_live_report.h"
#include "nginx_hooks/sg_event.h"
#include "nginx_hooks/sg_shutdown.h"
#include "store/accounts/sg_cache.h"
#include "store/accounts/sg_next_plan.h"
#include "store/accounts/sg_plan_check.h"
#include "store/accounts/sg_terms.h"
#include "store/egress/sg_tickets.h"
#include "store/events/sg_event_sweep.h"
#include "store/events/sg_visits.h"
#include "store/jobs/sg_spool_space.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_orphans.h"
#include "store/limits/sg_queue_notify.h"
#include "store/limits/sg_renewal.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_durability.h"
#include "store/sg_node.h"
#include "store/sg_worker_notify.h"
#include "store/shared/sg_permit.h"
#include "store/status/sg_nodes.h"
#include "store/status/sg_recent.h"
#include "store/status/sg_servers.h"
#include "store/targets/sg_overrides.h"
#include "store/targets/sg_target_tallies.h"
#include "store/usage/sg_activity_feed.h"
#include "store/usage/sg_details.h"
#include "store/usage/sg_tallies.h"
#include "store/usage/sg_usage_readers.h"
#include "module/sg_worker.h"


#define SG_TICK 250


static ngx_event_t sg_tick;


static void
sg_worker_assert_failed(const char *condition, const char *file, int line)
{
    ngx_log_error(NGX_LOG_ALERT, ngx_cycle->log, 0,
                  "scrapegate: assertion \"%s\" failed in %s:%d", condition,
                  file, line);

#ifdef SG_ASSERT_ABORTS
    ngx_abort();
#endif
}


/* All workers tick, but what concerns the whole node is done by one of them. */
static void
sg_worker_tick(ngx_event_t *ev)
{
    if (!ngx_exiting && sg_interval_due(&sg_node.zone->sweep_at, SG_TICK)) {
        sg_orphans_release(sg_permit_release_orphan);

        if (sg_node.conf->tickets) {
            sg_tickets_close_orphans();
        }
    }

    if (sg_node.redis) {
        sg_leases_retry_releases();
        sg_renewal_run(false);
        sg_permits_renew(false);
        sg_next_plans_run();

        if (!ngx_exiting && !sg_node_is_superseded()
            && sg_interval_due(&sg_node.zone->poll_at, SG_TICK))
        {
            sg_blocks_poll();
            sg_overrides_poll();
            sg_target_tallies_flush(false);

            if (sg_node.conf->registry) {
                sg_cache_poll();
            }
        }
    }

    if (sg_node.conf->registry) {
        sg_plan_check_run();
    }

    if (sg_node.conf->events.possible) {
        sg_visits_run();
        sg_event_sweep_run();
    }

    sg_terms_answer_questions();
    sg_tallies_flush(false);
    sg_usage_readers_poll();
    sg_activity_feed_flush(false);
    sg_live_report();
    sg_details_flush(false);
    sg_spool_space_refresh(sg_node.conf);
    sg_recent_sample();

    if (sg_node.redis && !ngx_exiting) {
        sg_nodes_publish();
    }

    ngx_add_timer(ev, SG_TICK);
}


/* This may be another Redis than before, or one that has lost its data. */
static void
sg_worker_connected(void)
{
    sg_leases_retry_releases();
    sg_renewal_run(true);
    sg_permits_renew(true);
    sg_blocks_reread();
    sg_durability_check();
    sg_visits_note_loss();
}


/*
 * A fingerprint of the configured servers, which tells whether a reload has
 * changed them.
 */
static uint64_t
sg_worker_seeds(void)
{
    ngx_uint_t       i;
    sg_redis_conf_t *conf = sg_node.conf->redis;
    sg_endpoint_t   *seed = conf->seeds.elts;
    uint64_t         name = sg_fingerprint(0, sg_view(conf->sentinel));

    for (i = 0; i < conf->seeds.nelts; i++) {
        name = sg_fingerprint(name + seed[i].port, sg_cstr(seed[i].host));
    }

    return name;
}


/*
 * Notes the server in shared memory, so that new workers can skip discovery.
 * If this worker is killed in the middle, "found_for" is 0 and the note is
 * ignored.
 */
static void
sg_worker_found(const sg_endpoint_t *server)
{
    uint64_t seeds = sg_worker_seeds();

    sg_zone_lock(sg_node.zone);

    sg_node.zone->found_for = 0;
    ngx_memory_barrier();
    sg_node.zone->found = *server;
    ngx_memory_barrier();
    sg_node.zone->found_for = seeds;

    sg_zone_unlock(sg_node.zone);
}


static void
sg_worker_on_message(sg_str_t message)
{
    if (!sg_permits_on_message(message)) {
        sg_queue_on_message(message);
    }
}


static sg_redis_t *
sg_worker_open_redis(void)
{
    uint64_t          seeds;
    sg_endpoint_t     found;
    sg_redis_events_t events = { sg_worker_connected,
                                 sg_node.conf->queues ? sg_worker_on_message
                                                      : NULL,
                                 sg_worker_found };

    sg_zone_lock(sg_node.zone);
    found = sg_node.zone->found;
    seeds = sg_node.zone->found_for;
    sg_zone_unlock(sg_node.zone);

    return sg_redis_open(sg_node.conf->redis, events,
                         seeds == sg_worker_seeds() ? &found : NULL);
}


ngx_int_t
sg_worker_start(sg_store_conf_t *conf)
{
    sg_assert_handler = sg_worker_assert_failed;

    sg_node.conf = conf;
    sg_node.zone = conf->zone->data;
    sg_node.targets = conf->targets ? conf->target_zone->data : NULL;

    sg_zone_lock(sg_node.zone);
    sg_node.zone->loaded = ngx_max(sg_node.zone->loaded, conf->loaded);
    sg_zone_unlock(sg_node.zone);

    sg_counters = &sg_node.zone->counters[ngx_worker % SG_STRIPES];

    sg_servers_list((ngx_cycle_t *) ngx_cycle);
    sg_tallies_init();
    sg_leases_init();
    sg_permits_init();

    if (conf->tickets) {
        sg_tickets_init(conf->ticket_zone);
    }

    if (sg_shutdown_watch() != NGX_OK) {
        return NGX_ERROR;
    }

    if (conf->queues && sg_queue_notify_start() != NGX_OK) {
        return NGX_ERROR;
    }

    if (conf->redis) {
        sg_node.redis = sg_worker_open_redis();
        if (sg_node.redis == NULL) {
            return NGX_ERROR;
        }
    }

    sg_event_init(&sg_tick, sg_worker_tick, ngx_cycle->log);
    sg_tick.cancelable = 1;

    sg_worker_tick(&sg_tick);

    return NGX_OK;
}


void
sg_worker_stop(void)
{
    /* It was never started if no location has the gate. */

    if (sg_node.conf == NULL) {
        return;
    }

    /* Redis may get only the first of these calls, so slots come first. */

    if (sg_node.redis) {
        sg_leases_release_all();
        sg_permits_release_all();
    }

    sg_tallies_flush(true);
    sg_activity_feed_flush(true);
    sg_details_flush(true);
    sg_target_tallies_flush(true);

    if (sg_node.redis) {
        sg_redis_close(sg_node.redis);
    }

    sg_worker_notify_close();
    sg_shutdown_unwatch();
}
