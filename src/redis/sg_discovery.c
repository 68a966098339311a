#include "redis/sg_discovery.h"

#include "nginx_hooks/sg_debug.h"


/* Both are in ticks. */
#define SG_DISCOVERY_CLUSTER_PERIOD 20
#define SG_DISCOVERY_MAX_TROUBLE    4


static bool
sg_discovery_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_redis_conf_t *conf = sg_container(call, sg_discovery_t, call)->link.conf;

    if (conf->cluster) {
        sg_command_init(cmd, sg_literal("CLUSTER"));
        sg_command_add(cmd, sg_literal("SLOTS"));

    } else {
        sg_command_init(cmd, sg_literal("SENTINEL"));
        sg_command_add(cmd, sg_literal("GET-MASTER-ADDR-BY-NAME"));
        sg_command_add(cmd, sg_view(conf->sentinel));
    }

    return true;
}


static void
sg_discovery_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_discovery_t *discovery = sg_container(call, sg_discovery_t, call);

    discovery->asking = false;
    discovery->failed = reply == NULL || !discovery->on_reply(discovery, reply);

    if (discovery->failed) {
        sg_debug(ngx_cycle->log, "redis discovery: %s from %s:%d",
                 reply ? "an unusable reply" : "no reply",
                 sg_link_endpoint(&discovery->link)->host,
                 (int) sg_link_endpoint(&discovery->link)->port);
    }

    if (reply && discovery->failed && !discovery->failure_logged) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: Redis at %s:%d knows of no %s%V",
                      sg_link_endpoint(&discovery->link)->host,
                      (int) sg_link_endpoint(&discovery->link)->port,
                      discovery->link.conf->cluster ? "slots"
                                                    : "primary named ",
                      &discovery->link.conf->sentinel);
    }

    discovery->failure_logged = discovery->failed
                                && (reply || discovery->failure_logged);
}


static void
sg_discovery_ask(sg_link_t *link)
{
    sg_discovery_t *discovery = link->owner;

    discovery->ticks = 0;
    discovery->asking = discovery->asking
                        || sg_link_submit(link, &discovery->call);
}


static void
sg_discovery_move(sg_discovery_t *discovery, const sg_endpoint_t *known)
{
    ngx_array_t *seeds = &discovery->link.conf->seeds;
    ngx_uint_t   i = discovery->next++ % (seeds->nelts + (known != NULL));

    discovery->failed = false;
    discovery->trouble_ticks = 0;

    sg_link_point(&discovery->link,
                  i < seeds->nelts ? (sg_endpoint_t *) seeds->elts + i : known);
}


/*
 * At startup, requests are waiting for the topology.  So in the first round,
 * the next seed is tried at once and not on the next tick.
 */
static void
sg_discovery_lost(sg_link_t *link)
{
    sg_discovery_t *discovery = link->owner;

    if (discovery->next < link->conf->seeds.nelts) {
        sg_discovery_move(discovery, NULL);
    }
}


void
sg_discovery_init(sg_discovery_t *discovery, sg_redis_conf_t *conf,
                  sg_discovered_pt on_reply, const sg_endpoint_t *first)
{
    discovery->link = (sg_link_t){
        conf, conf->cluster ? SG_ROLE_DISCOVERY : SG_ROLE_SENTINEL, discovery,
        .on_ready = sg_discovery_ask, .on_lost = sg_discovery_lost
    };
    discovery->call = (sg_redis_call_t){ .encode = sg_discovery_encode,
                                         .done = sg_discovery_done };
    discovery->on_reply = on_reply;
    discovery->failed = first == NULL;

    sg_link_init(&discovery->link);
    sg_link_point(&discovery->link, first);
}


void
sg_discovery_run(sg_discovery_t *discovery, bool trouble,
                 const sg_endpoint_t *known)
{
    sg_link_t *link = &discovery->link;

    discovery->ticks++;

    if (trouble || link->state != SG_LINK_READY) {
        discovery->trouble_ticks++;

    } else {
        discovery->trouble_ticks = 0;
    }

    /*
     * Lasting trouble is a reason to move too: a server that is cut off from
     * the others would repeat its outdated answer.
     */

    if (discovery->failed || discovery->trouble_ticks > SG_DISCOVERY_MAX_TROUBLE
        || (!link->available && link->state != SG_LINK_GREETING))
    {
        sg_discovery_move(discovery, known);
    }

    if (link->state == SG_LINK_READY
        && (trouble || !link->conf->cluster
            || discovery->ticks >= SG_DISCOVERY_CLUSTER_PERIOD))
    {
        sg_discovery_ask(link);
    }
}
