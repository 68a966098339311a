#include "redis/sg_scout.h"


/* In ticks.  A cluster tells of most changes by itself; a sentinel does not. */
#define SG_SCOUT_CLUSTER_PERIOD 20
#define SG_SCOUT_PATIENCE       4


static bool
sg_scout_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_redis_conf_t *conf = sg_container(call, sg_scout_t, call)->link.conf;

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
sg_scout_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_scout_t *scout = sg_container(call, sg_scout_t, call);

    scout->asking = false;
    scout->failed = reply == NULL || !scout->on_reply(scout, reply);

    if (reply && scout->failed && !scout->complained) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: Redis at %s:%d knows of no %s%V",
                      sg_link_endpoint(&scout->link)->host,
                      (int) sg_link_endpoint(&scout->link)->port,
                      scout->link.conf->cluster ? "slots" : "primary named ",
                      &scout->link.conf->sentinel);
    }

    scout->complained = scout->failed && (reply || scout->complained);
}


static void
sg_scout_ask(sg_link_t *link)
{
    sg_scout_t *scout = link->owner;

    scout->ticks = 0;
    scout->asking = scout->asking || sg_link_submit(link, &scout->call);
}


static void
sg_scout_move(sg_scout_t *scout, const sg_endpoint_t *known)
{
    ngx_array_t *seeds = &scout->link.conf->seeds;
    ngx_uint_t   i = scout->next++ % (seeds->nelts + (known != NULL));

    scout->failed = false;
    scout->useless = 0;

    sg_link_point(&scout->link,
                  i < seeds->nelts ? (sg_endpoint_t *) seeds->elts + i : known);
}


/* At the start requests are waiting, so each seed is tried without a pause. */
static void
sg_scout_lost(sg_link_t *link)
{
    sg_scout_t *scout = link->owner;

    if (scout->next < link->conf->seeds.nelts) {
        sg_scout_move(scout, NULL);
    }
}


void
sg_scout_init(sg_scout_t *scout, sg_redis_conf_t *conf, sg_scouted_pt on_reply,
              const sg_endpoint_t *first)
{
    scout->link = (sg_link_t){ conf,
                               conf->cluster ? SG_ROLE_SCOUT : SG_ROLE_SENTINEL,
                               scout, .on_ready = sg_scout_ask,
                               .on_lost = sg_scout_lost };
    scout->call = (sg_redis_call_t){ .encode = sg_scout_encode,
                                     .done = sg_scout_done };
    scout->on_reply = on_reply;
    scout->failed = first == NULL;

    sg_link_init(&scout->link);
    sg_link_point(&scout->link, first);
}


void
sg_scout_run(sg_scout_t *scout, bool trouble, const sg_endpoint_t *known)
{
    sg_link_t *link = &scout->link;

    scout->ticks++;
    scout->useless = trouble || link->state != SG_LINK_READY
                         ? scout->useless + 1
                         : 0;

    /* One that is cut off from the rest would go on giving its old answer. */

    if (scout->failed || scout->useless > SG_SCOUT_PATIENCE
        || (!link->available && link->state != SG_LINK_GREETING))
    {
        sg_scout_move(scout, known);
    }

    if (link->state == SG_LINK_READY
        && (trouble || !link->conf->cluster
            || scout->ticks >= SG_SCOUT_CLUSTER_PERIOD))
    {
        sg_scout_ask(link);
    }
}
