#include "redis/sg_redis.h"

#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"
#include "redis/sg_cluster.h"
#include "redis/sg_discovery.h"


#define SG_REDIS_TICK 250

/*
 * The time, in ms, within which every node has found a new server.  It allows
 * for two ticks or attempts to connect.
 */
#define SG_REDIS_RECOVERY 750


struct sg_redis_s {
    sg_redis_conf_t  *conf;
    sg_redis_events_t events;
    sg_link_t         primary; /* in a cluster: for slots that have no server */
    sg_cluster_t     *cluster;
    sg_discovery_t    discovery;
    sg_link_t         listener;
    sg_redis_call_t   subscription;
    bool              subscribing;
    ngx_event_t       tick;
};


static sg_link_t *
sg_redis_link(sg_redis_t *redis, sg_str_t tag)
{
    if (redis->cluster) {
        return sg_cluster_link(redis->cluster, sg_cluster_slot(tag));
    }

    return &redis->primary;
}


static void
sg_redis_ready(sg_link_t *link)
{
    ((sg_redis_t *) link->owner)->events.on_ready();
}


static bool
sg_redis_refused(sg_link_t *link, sg_redis_call_t *call, sg_str_t error)
{
    sg_redis_t *redis = link->owner;

    return redis->cluster
           && sg_cluster_redirect(redis->cluster, link, call, error);
}


static bool
sg_redis_serves(sg_link_t *link, sg_str_t tag)
{
    return sg_redis_link(link->owner, tag) == link;
}


static bool
sg_redis_discovered(sg_discovery_t *discovery, redisReply *reply)
{
    sg_redis_t   *redis = sg_container(discovery, sg_redis_t, discovery);
    sg_link_t    *link = redis->cluster ? &discovery->link : &redis->primary;
    sg_endpoint_t primary;

    if (redis->cluster) {
        if (!sg_cluster_learn(redis->cluster, reply, sg_link_endpoint(link))) {
            return false;
        }

    } else {
        if (!sg_reply_endpoint(reply, NULL, &primary)) {
            return false;
        }

        sg_debug(ngx_cycle->log, "redis discovery: the primary is %s:%d",
                 primary.host, (int) primary.port);

        sg_link_point(link, &primary);
    }

    redis->events.on_found(sg_link_endpoint(link));

    return true;
}


static bool
sg_subscription_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_command_init(cmd, sg_literal("SUBSCRIBE"));
    sg_command_add(
        cmd,
        sg_view(sg_container(call, sg_redis_t, subscription)->conf->channel));

    return true;
}


static void
sg_subscription_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_container(call, sg_redis_t, subscription)->subscribing = false;
}


static void
sg_listener_ready(sg_link_t *link)
{
    sg_redis_t *redis = link->owner;

    redis->subscribing = redis->subscribing
                         || sg_link_submit(link, &redis->subscription);
}


static void
sg_listener_message(sg_link_t *link, sg_str_t message)
{
    ((sg_redis_t *) link->owner)->events.on_message(message);
}


/*
 * Points the subscriber's link at a working server.  A cluster passes messages
 * to all of its nodes, so any will do.
 */
static void
sg_listener_follow(sg_redis_t *redis)
{
    sg_link_t *link = redis->cluster ? sg_cluster_any(redis->cluster)
                                     : &redis->primary;

    if (redis->events.on_message && link && link->state == SG_LINK_READY) {
        sg_link_point(&redis->listener, sg_link_endpoint(link));
    }
}


static void
sg_redis_tick(ngx_event_t *ev)
{
    bool        trouble;
    sg_redis_t *redis = sg_container(ev, sg_redis_t, tick);
    sg_link_t  *known;

    ngx_add_timer(ev, SG_REDIS_TICK);

    if (redis->cluster) {
        trouble = sg_cluster_in_trouble(redis->cluster);
        known = sg_cluster_any(redis->cluster);
        sg_discovery_run(&redis->discovery, trouble,
                         known ? sg_link_endpoint(known) : NULL);

    } else if (redis->conf->sentinel.len) {
        sg_discovery_run(&redis->discovery, !redis->primary.available, NULL);
    }

    sg_listener_follow(redis);
}


sg_redis_t *
sg_redis_open(sg_redis_conf_t *conf, sg_redis_events_t events,
              const sg_endpoint_t *found)
{
    sg_redis_t *redis;

    redis = ngx_pcalloc(ngx_cycle->pool, sizeof(sg_redis_t));
    if (redis == NULL) {
        return NULL;
    }

    redis->conf = conf;
    redis->events = events;

    redis->primary = (sg_link_t){ conf,
                                  SG_ROLE_DATA,
                                  redis,
                                  .on_ready = sg_redis_ready,
                                  .on_refusal = sg_redis_refused,
                                  .serves = sg_redis_serves };
    redis->listener = (sg_link_t){ conf, SG_ROLE_LISTENER, redis,
                                   .on_ready = sg_listener_ready,
                                   .on_message = sg_listener_message };
    redis->subscription = (sg_redis_call_t){ .encode = sg_subscription_encode,
                                             .done = sg_subscription_done };

    sg_link_init(&redis->primary);
    sg_link_init(&redis->listener);
    sg_discovery_init(&redis->discovery, conf, sg_redis_discovered,
                      conf->cluster ? found : NULL);

    if (conf->cluster) {
        redis->cluster = sg_cluster_create(&redis->primary);
        if (redis->cluster == NULL) {
            return NULL;
        }

    } else {
        sg_link_point(&redis->primary,
                      conf->sentinel.len ? found : conf->seeds.elts);
    }

    sg_event_init(&redis->tick, sg_redis_tick, ngx_cycle->log);
    redis->tick.cancelable = 1;
    sg_redis_tick(&redis->tick);

    return redis;
}


void
sg_redis_close(sg_redis_t *redis)
{
    if (redis->cluster) {
        sg_cluster_close(redis->cluster);
    }

    sg_link_close(&redis->primary);
    sg_link_close(&redis->listener);
    sg_link_close(&redis->discovery.link);
}


bool
sg_redis_available(sg_redis_t *redis, sg_str_t tag)
{
    return sg_redis_link(redis, tag)->available;
}


uint64_t
sg_redis_clock_offset(sg_redis_t *redis, sg_str_t tag)
{
    return sg_redis_link(redis, tag)->probe.clock_offset;
}


bool
sg_redis_is_up(sg_redis_t *redis)
{
    if (redis->cluster) {
        return sg_cluster_is_up(redis->cluster);
    }

    return redis->primary.state == SG_LINK_READY;
}


void
sg_redis_walk(sg_redis_t *redis, sg_endpoint_visit_pt visit, void *data)
{
    ngx_uint_t     i;
    sg_link_t     *primary = &redis->primary;
    sg_endpoint_t *seed = redis->conf->seeds.elts;

    if (redis->cluster && sg_cluster_walk(redis->cluster, visit, data)) {
        return;
    }

    if (sg_link_endpoint(primary)->host[0]) {
        visit(sg_link_endpoint(primary), primary->available, data);
        return;
    }

    for (i = 0; !primary->available && i < redis->conf->seeds.nelts; i++) {
        visit(&seed[i], false, data);
    }
}


bool
sg_redis_recovering(sg_redis_t *redis, sg_str_t tag)
{
    sg_link_t *link = sg_redis_link(redis, tag);

    return link->may_have_changed
           || (link->recovered
               && sg_now() < link->recovered + SG_REDIS_RECOVERY);
}


bool
sg_redis_submit(sg_redis_t *redis, sg_str_t tag, sg_redis_call_t *call)
{
    sg_link_t *link = &redis->primary;

    call->slot = 0;
    call->asking = false;

    if (redis->cluster) {
        call->slot = sg_cluster_slot(tag);
        link = sg_cluster_link(redis->cluster, call->slot);
    }

    if (!sg_link_submit(link, call)) {
        sg_debug(ngx_cycle->log,
                 "redis call %p %s {%V} not submitted: the link is %s", call,
                 sg_call_name(call), &tag,
                 link->available ? "full" : "unavailable");
        return false;
    }

    call->submitted = call->started;

    sg_debug(ngx_cycle->log, "redis call %p %s {%V} submitted", call,
             sg_call_name(call), &tag);

    return true;
}
