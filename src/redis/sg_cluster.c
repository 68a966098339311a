#include "redis/sg_cluster.h"

#include "nginx_hooks/sg_debug.h"
#include "nginx_hooks/sg_event.h"
#include "os/sg_clock.h"


#define SG_SLOTS      16384
#define SG_MAX_SHARDS 256  /* including link 0 */
#define SG_TRY_AGAIN  5    /* ms */
#define SG_STUCK      5000 /* ms */
#define SG_STUCK_SETS 64


struct sg_cluster_s {
    sg_link_t  *link[SG_MAX_SHARDS];
    ngx_uint_t  nlinks;
    bool        stale;
    ngx_queue_t later; /* calls to a slot whose keys are being moved */
    ngx_event_t retry;
    uint64_t    stuck_until[SG_STUCK_SETS]; /* by slot % SG_STUCK_SETS */
    uint8_t     shard[SG_SLOTS];
};


static void
sg_cluster_route(sg_cluster_t *cluster, sg_redis_call_t *call)
{
    call->asking = false;

    if (!sg_link_submit(sg_cluster_link(cluster, call->slot), call)) {
        sg_call_end(call, NULL, "failed");
    }
}


static void
sg_cluster_retry(ngx_event_t *ev)
{
    ngx_queue_t  *q;
    sg_cluster_t *cluster = sg_container(ev, sg_cluster_t, retry);

    while (!ngx_queue_empty(&cluster->later)) {
        q = ngx_queue_head(&cluster->later);
        ngx_queue_remove(q);
        sg_cluster_route(cluster, sg_call_of(q));
    }
}


sg_cluster_t *
sg_cluster_create(sg_link_t *nowhere)
{
    sg_cluster_t *cluster;

    cluster = ngx_pcalloc(ngx_cycle->pool, sizeof(sg_cluster_t));
    if (cluster == NULL) {
        return NULL;
    }

    cluster->link[cluster->nlinks++] = nowhere;
    cluster->stale = true;
    sg_event_init(&cluster->retry, sg_cluster_retry, ngx_cycle->log);

    ngx_queue_init(&cluster->later);

    return cluster;
}


void
sg_cluster_close(sg_cluster_t *cluster)
{
    ngx_uint_t i;

    for (i = 1; i < cluster->nlinks; i++) {
        sg_link_close(cluster->link[i]);
    }
}


/* CRC-16/XMODEM, a byte at a time. */
uint16_t
sg_cluster_slot(sg_str_t tag)
{
    size_t   i;
    uint8_t  x;
    uint16_t crc = 0;

    for (i = 0; i < tag.len; i++) {
        x = crc >> 8 ^ tag.data[i];
        x ^= x >> 4;
        crc = crc << 8 ^ x << 12 ^ x << 5 ^ x;
    }

    return crc % SG_SLOTS;
}


sg_link_t *
sg_cluster_link(sg_cluster_t *cluster, uint16_t slot)
{
    return cluster->link[cluster->shard[slot]];
}


sg_link_t *
sg_cluster_any(sg_cluster_t *cluster)
{
    ngx_uint_t i;

    for (i = 1; i < cluster->nlinks; i++) {
        if (cluster->link[i]->state == SG_LINK_READY) {
            return cluster->link[i];
        }
    }

    return NULL;
}


bool
sg_cluster_is_up(sg_cluster_t *cluster)
{
    ngx_uint_t slot;

    for (slot = 0; slot < SG_SLOTS; slot++) {
        if (sg_cluster_link(cluster, slot)->state != SG_LINK_READY) {
            return false;
        }
    }

    return true;
}


bool
sg_cluster_walk(sg_cluster_t *cluster, sg_endpoint_visit_pt visit, void *data)
{
    bool       any = false;
    ngx_uint_t i;
    sg_link_t *link;

    for (i = 1; i < cluster->nlinks; i++) {
        link = cluster->link[i];

        if (memchr(cluster->shard, (int) i, SG_SLOTS)) {
            visit(sg_link_endpoint(link), link->available, data);
            any = true;
        }
    }

    return any;
}


bool
sg_cluster_in_trouble(sg_cluster_t *cluster)
{
    ngx_uint_t i;

    for (i = 1; i < cluster->nlinks; i++) {
        if ((!cluster->link[i]->available || cluster->link[i]->lost_slot)
            && sg_link_endpoint(cluster->link[i])->port)
        {
            return true;
        }
    }

    return cluster->stale;
}


/*
 * Returns the number of the link to that server, after creating one or reusing
 * an idle one if need be.  Returns 0 on failure.
 */
static uint8_t
sg_cluster_shard(sg_cluster_t *cluster, const sg_endpoint_t *endpoint)
{
    ngx_uint_t i, unused = 0;
    sg_link_t *link, *model = cluster->link[0];

    for (i = 1; i < cluster->nlinks; i++) {
        link = cluster->link[i];

        if (sg_endpoint_eq(sg_link_endpoint(link), endpoint)) {
            return i;
        }

        if (sg_link_endpoint(link)->port == 0 && link->ncalls == 0) {
            unused = i;
        }
    }

    if (unused == 0) {
        if (i >= SG_MAX_SHARDS) {
            return 0;
        }

        link = ngx_palloc(ngx_cycle->pool, sizeof(sg_link_t));
        if (link == NULL) {
            return 0;
        }

        *link = (sg_link_t){ model->conf,
                             model->role,
                             model->owner,
                             .on_ready = model->on_ready,
                             .on_refusal = model->on_refusal,
                             .serves = model->serves };
        sg_link_init(link);

        unused = cluster->nlinks++;
        cluster->link[unused] = link;
    }

    link = cluster->link[unused];
    link->available = true;
    link->may_have_changed = false;
    link->probe.server = 0;

    sg_link_point(link, endpoint);

    return unused;
}


/*
 * Maps a slot to a link.  If the slot's old server had failed and the new link
 * is not ready yet, its server may be a promoted replica that lacks recent
 * writes, so it is marked with "may_have_changed".
 */
static void
sg_cluster_assign(sg_cluster_t *cluster, ngx_uint_t slot, uint8_t shard)
{
    sg_link_t *old = sg_cluster_link(cluster, slot),
              *link = cluster->link[shard];

    if (old != link
        && (old->may_have_changed || old->lost_slot || !old->available)
        && link->state != SG_LINK_READY)
    {
        link->may_have_changed = true;
    }

    cluster->shard[slot] = shard;
}


/*
 * Reroutes the unsent calls of a link that has no slots.  The link is
 * disconnected unless it still waits for replies.
 */
static void
sg_cluster_retire(sg_cluster_t *cluster, sg_link_t *link)
{
    sg_redis_call_t *call;

    link->available = false;

    while ((call = sg_link_withdraw(link))) {
        if (call == &link->heartbeat) {
            sg_call_end(call, NULL, "failed");

        } else {
            sg_cluster_route(cluster, call);
        }
    }

    if (ngx_queue_empty(&link->sent)) {
        sg_link_point(link, NULL);

    } else {
        link->available = true;
    }
}


bool
sg_cluster_learn(sg_cluster_t *cluster, redisReply *reply,
                 const sg_endpoint_t *from)
{
    bool          used[SG_MAX_SHARDS] = { false };
    size_t        i;
    uint8_t       shard;
    long long     slot;
    redisReply   *range;
    sg_endpoint_t endpoint;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements == 0) {
        return false;
    }

    for (i = 0; i < reply->elements; i++) {
        range = reply->element[i];

        if (!sg_reply_has_integers(range, 2) || range->elements < 3
            || !sg_reply_endpoint(range->element[2], from, &endpoint))
        {
            return false;
        }

        shard = sg_cluster_shard(cluster, &endpoint);

        for (slot = ngx_max(range->element[0]->integer, 0);
             slot <= range->element[1]->integer && slot < SG_SLOTS; slot++)
        {
            sg_cluster_assign(cluster, slot, shard);
        }
    }

    for (i = 0; i < SG_SLOTS; i++) {
        used[cluster->shard[i]] = true;
    }

    for (i = 0; i < cluster->nlinks; i++) {
        cluster->link[i]->lost_slot = false;

        if (!used[i] || i == 0) {
            sg_cluster_retire(cluster, cluster->link[i]);
        }
    }

    cluster->stale = used[0];

    sg_debug(ngx_cycle->log,
             "redis discovery: %s:%d gave %uz ranges of slots%s", from->host,
             (int) from->port, reply->elements,
             cluster->stale ? ", but some slots have no server" : "");

    return true;
}


/*
 * Parses the "SLOT HOST:PORT" of a redirection, and returns the number of that
 * server's link, or 0.  An empty host is that of the server that replied.
 */
static uint8_t
sg_cluster_target(sg_cluster_t *cluster, sg_link_t *from, sg_str_t text)
{
    size_t        colon;
    sg_endpoint_t endpoint;

    (void) sg_str_cut(&text, ' ');

    for (colon = text.len; colon && text.data[colon - 1] != ':'; colon--) {
        /* void */
    }

    if (colon == 0
        || !sg_endpoint_set(
            &endpoint,
            colon > 1 ? sg_str(text.data, colon - 1)
                      : sg_cstr(sg_link_endpoint(from)->host),
            ngx_atoi((u_char *) text.data + colon, text.len - colon)))
    {
        return 0;
    }

    return sg_cluster_shard(cluster, &endpoint);
}


/*
 * Queues a call for a retry, since a script cannot run while only some of its
 * keys have been moved.  Once a call has run out of time that way, such calls
 * to the slot fail at once, until there has been none for SG_STUCK ms.
 */
static bool
sg_cluster_postpone(sg_cluster_t *cluster, sg_redis_call_t *call, bool late)
{
    uint64_t *stuck_until = &cluster->stuck_until[call->slot % SG_STUCK_SETS];

    if (late || sg_now() < *stuck_until) {
        sg_debug(ngx_cycle->log, "redis call %p %s: slot %d is stuck in a move",
                 call, sg_call_name(call), (int) call->slot);

        *stuck_until = sg_now() + SG_STUCK;
        return false;
    }

    sg_debug(ngx_cycle->log,
             "redis call %p %s: TRYAGAIN for slot %d, postponed", call,
             sg_call_name(call), (int) call->slot);

    ngx_queue_insert_tail(&cluster->later, &call->queue);

    if (!cluster->retry.timer_set) {
        ngx_add_timer(&cluster->retry, SG_TRY_AGAIN);
    }

    return true;
}


bool
sg_cluster_redirect(sg_cluster_t *cluster, sg_link_t *from,
                    sg_redis_call_t *call, sg_str_t error)
{
    bool    moved, late = sg_now() >= call->submitted + from->conf->timeout;
    uint8_t shard;

    if (sg_str_skip(&error, sg_literal("TRYAGAIN"))
        || (late && sg_str_skip(&error, sg_literal("ASK "))))
    {
        return sg_cluster_postpone(cluster, call, late);
    }

    if (late) {
        return false;
    }

    moved = sg_str_skip(&error, sg_literal("MOVED "));

    if (!moved && !sg_str_skip(&error, sg_literal("ASK "))) {
        return false;
    }

    shard = sg_cluster_target(cluster, from, error);
    if (shard == 0) {
        return false;
    }

    if (moved) {
        cluster->stale = true;
        sg_cluster_assign(cluster, call->slot, shard);
    }

    sg_debug(ngx_cycle->log, "redis call %p %s: %s for slot %d, to %s:%d", call,
             sg_call_name(call), moved ? "MOVED" : "ASK", (int) call->slot,
             sg_link_endpoint(cluster->link[shard])->host,
             (int) sg_link_endpoint(cluster->link[shard])->port);

    call->asking = !moved;

    return sg_link_submit(cluster->link[shard], call);
}
