#include "nginx_hooks/sg_event.h"
#include "store/accounts/sg_cache.h"
#include "store/limits/sg_lease.h"
#include "store/limits/sg_local.h"
#include "store/limits/sg_queue.h"
#include "store/limits/sg_remote.h"
#include "store/limits/sg_renewal.h"
#include "store/penalties/sg_blocks.h"
#include "store/sg_durability.h"
#include "store/sg_node.h"
#include "store/sg_worker_notify.h"
#include "store/usage/sg_tallies.h"


#define SG_TICK 250


sg_node_t sg_node;

static ngx_event_t sg_tick;


ngx_int_t
sg_store_configure(ngx_conf_t *cf, sg_store_conf_t *conf, void *tag)
{
    static ngx_str_t name = ngx_string("scrapegate");

    conf->zone = ngx_shared_memory_add(cf, &name, conf->memory, tag);
    if (conf->zone == NULL) {
        return NGX_ERROR;
    }

    conf->zone->init = sg_zone_init;

    return NGX_OK;
}


static void
sg_store_tick(ngx_event_t *ev)
{
    if (!ngx_exiting && sg_interval_due(&sg_node.zone->sweep_at, SG_TICK)) {
        sg_orphans_release();
    }

    if (sg_node.redis) {
        sg_leases_retry_releases();
        sg_renewal_run(false);

        if (!ngx_exiting && sg_interval_due(&sg_node.zone->poll_at, SG_TICK)) {
            sg_blocks_poll();

            if (sg_node.conf->registry) {
                sg_cache_poll();
            }
        }
    }

    sg_tallies_flush(false);

    ngx_add_timer(ev, SG_TICK);
}


/* This may be another Redis than before, or one that has lost its data. */
static void
sg_store_connected(void)
{
    sg_leases_retry_releases();
    sg_renewal_run(true);
    sg_blocks_reread();
    sg_durability_check();
}


static uint64_t
sg_store_seeds(void)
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


static void
sg_store_found(const sg_endpoint_t *server)
{
    uint64_t seeds = sg_store_seeds();

    sg_zone_enter(sg_node.zone);

    sg_node.zone->found_for = 0;
    ngx_memory_barrier();
    sg_node.zone->found = *server;
    ngx_memory_barrier();
    sg_node.zone->found_for = seeds;

    sg_zone_unlock(sg_node.zone);
}


static sg_redis_t *
sg_store_open_redis(void)
{
    uint64_t          seeds;
    sg_endpoint_t     found;
    sg_redis_events_t events = { sg_store_connected,
                                 sg_node.conf->queues ? sg_queue_on_message
                                                      : NULL,
                                 sg_store_found };

    sg_zone_enter(sg_node.zone);
    found = sg_node.zone->found;
    seeds = sg_node.zone->found_for;
    sg_zone_unlock(sg_node.zone);

    return sg_redis_open(sg_node.conf->redis, events,
                         seeds == sg_store_seeds() ? &found : NULL);
}


ngx_int_t
sg_store_start(sg_store_conf_t *conf)
{
    sg_node.conf = conf;
    sg_node.zone = conf->zone->data;

    sg_counters = &sg_node.zone->counters[ngx_worker % SG_STRIPES];

    sg_tallies_init();
    sg_leases_init();
    sg_renewal_init();

    if (conf->queues && sg_queue_start() != NGX_OK) {
        return NGX_ERROR;
    }

    if (conf->redis) {
        sg_node.redis = sg_store_open_redis();
        if (sg_node.redis == NULL) {
            return NGX_ERROR;
        }
    }

    sg_event_init(&sg_tick, sg_store_tick, ngx_cycle->log);
    sg_tick.cancelable = 1;

    sg_store_tick(&sg_tick);

    return NGX_OK;
}


void
sg_store_stop(void)
{
    sg_tallies_flush(true);

    if (sg_node.redis) {
        sg_leases_release_all();
        sg_redis_close(sg_node.redis);
    }

    sg_worker_notify_close();
}


bool
sg_store_is_up(void)
{
    return sg_node.redis == NULL || sg_redis_is_up(sg_node.redis);
}


ngx_int_t
sg_admission_start(sg_admission_t *admission)
{
    bool          empty;
    sg_lease_t   *lease = NULL;
    sg_claim_t   *claim = &admission->claim;
    sg_verdict_t *verdict = &admission->verdict;

    *verdict = (sg_verdict_t){ .in_use = SG_UNKNOWN, .credits = SG_UNKNOWN };

    empty = !claim->offence && !claim->rates && !claim->slot && !claim->priced
            && !claim->hosts;

    if (((sg_node.redis || empty) && sg_local_refuses(claim, verdict)) || empty)
    {
        return NGX_OK;
    }

    if (claim->slot || claim->reserve) {
        lease = sg_lease_open(claim);

        if (lease == NULL) {
            verdict->code = SG_GATE_UNAVAILABLE;
            return NGX_OK;
        }
    }

    if (sg_node.redis && !claim->local_only
        && sg_remote_admit(admission, lease)) {
        return NGX_AGAIN;
    }

    sg_local_admit(claim, lease, verdict);

    return NGX_OK;
}


void
sg_waiter_attach(sg_waiter_t *waiter, sg_waiter_t **slot)
{
    *slot = waiter;

    if (waiter) {
        waiter->awaited = slot;
    }
}


void
sg_waiter_cancel(sg_waiter_t *waiter)
{
    if (waiter->awaited) {
        *waiter->awaited = NULL;
        waiter->awaited = NULL;
    }
}


void
sg_waiter_wake(sg_waiter_t *waiter)
{
    if (waiter) {
        sg_waiter_cancel(waiter);
        waiter->wake(waiter);
    }
}
