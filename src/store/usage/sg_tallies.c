#include "store/usage/sg_tallies.h"

#include "core/base/sg_free_list.h"
#include "nginx_hooks/sg_event.h"
#include "store/sg_node.h"
#include "store/usage/sg_activity_feed.h"


#define SG_MAX_OPEN 4096

/* How many a tick sends to Redis. */
#define SG_SENT_AT_LEAST 4
#define SG_SENT_AT_MOST  64
#define SG_SENT_STOPPING 256

#define SG_ADDED_PER_LOCK 32

/* So many calls fit into the one write with which a stopping worker ends. */
#define SG_SENT_AT_EXIT 16

#define SG_EXIT_DELAY 750 /* ms; longer than a tick */

#define sg_open_chain(workspace) (&sg_open.chain[(workspace) % SG_MAX_OPEN])

#define sg_open_oldest()                                                       \
    sg_container(ngx_queue_head(&sg_open.queue), sg_open_tally_t, queue)


typedef struct sg_open_tally_s sg_open_tally_t;

struct sg_open_tally_s {
    sg_tally_addition_t addition; /* must be first: it is freed when sent */
    sg_open_tally_t    *next;     /* in its hash chain, which is newest first */
    ngx_queue_t         queue;
    ngx_msec_t          opened;

    /* It is in the queue "unfed" while this has any requests. */
    sg_activity_t activity;
    ngx_queue_t   unfed;
};


static struct {
    sg_open_tally_t *chain[SG_MAX_OPEN];
    ngx_queue_t      queue; /* the next to be flushed is first */
    ngx_queue_t      unfed;
    size_t           n;
    sg_free_list_t   unused;
    ngx_event_t      exit_delay;
} sg_open;


static void
sg_tallies_exit_delay_ended(ngx_event_t *ev)
{
    /* Only the timer matters. */
}


void
sg_tallies_init(void)
{
    ngx_queue_init(&sg_open.queue);
    ngx_queue_init(&sg_open.unfed);

    sg_event_init(&sg_open.exit_delay, sg_tallies_exit_delay_ended,
                  ngx_cycle->log);
}


/*
 * An exiting worker cannot wait for Redis, which would then drop most of its
 * calls.  So with many tallies, this timer keeps it alive for another tick.
 */
static void
sg_tallies_delay_exit(void)
{
    ngx_add_timer(&sg_open.exit_delay, SG_EXIT_DELAY);
}


static void
sg_tally_feed(sg_open_tally_t *open)
{
    sg_tally_addition_t *addition = &open->addition;

    sg_activity_feed_add(sg_str(addition->id, addition->id_len),
                         addition->workspace, addition->minute,
                         &open->activity);

    open->activity = (sg_activity_t){ 0 };
    ngx_queue_remove(&open->unfed);
}


/* Takes it out of all lists, and leaves its memory to the caller. */
static void
sg_tally_close(sg_open_tally_t *open)
{
    sg_open_tally_t **link = sg_open_chain(open->addition.workspace);

    if (open->activity.requests) {
        sg_tally_feed(open);
    }

    while (*link != open) {
        link = &(*link)->next;
    }

    *link = open->next;
    ngx_queue_remove(&open->queue);
    sg_open.n--;
}


static void
sg_tally_free(sg_open_tally_t *open)
{
    sg_tally_close(open);
    sg_free_list_put(&sg_open.unused, open);
}


/*
 * Returns false if Redis cannot be asked.  With "may_keep", the tally then goes
 * to the queue's end, unless it is too old to be of use.
 */
static bool
sg_tally_send(sg_open_tally_t *open, bool may_keep)
{
    if (sg_tally_store_send(&open->addition)) {
        sg_tally_close(open);
        return true;
    }

    if (may_keep && ngx_current_msec - open->opened < SG_TALLY_TTL) {
        ngx_queue_remove(&open->queue);
        ngx_queue_insert_tail(&sg_open.queue, &open->queue);

    } else {
        sg_tally_free(open);
    }

    return false;
}


static void
sg_tallies_send_due(void)
{
    bool   sent = false;
    size_t i, n = sg_open.n;
    size_t most = ngx_exiting ? SG_SENT_STOPPING : SG_SENT_AT_MOST;

    for (i = 0; i < ngx_min(n, most); i++) {
        if (i >= SG_SENT_AT_LEAST && !ngx_exiting
            && ngx_current_msec - sg_open_oldest()->opened < SG_MINUTE)
        {
            break;
        }

        sent |= sg_tally_send(sg_open_oldest(), true);
    }

    /* A worker does not wait for a Redis that is away. */

    if (sent && n > SG_SENT_AT_EXIT) {
        sg_tallies_delay_exit();
    }
}


/* They must have been fed, since the activity has a lock of its own. */
static void
sg_tallies_add_to_zone(void)
{
    size_t   i;
    uint64_t now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < SG_ADDED_PER_LOCK && sg_open.n; i++) {
        sg_tally_store_add_to_zone(&sg_open_oldest()->addition, now);
        sg_tally_free(sg_open_oldest());
    }

    sg_zone_unlock(sg_node.zone);
}


void
sg_tallies_flush(bool all)
{
    while (!ngx_queue_empty(&sg_open.unfed)) {
        sg_tally_feed(sg_container(ngx_queue_head(&sg_open.unfed),
                                   sg_open_tally_t, unfed));
    }

    if (sg_node.redis && !all) {
        sg_tallies_send_due();
        return;
    }

    while (sg_open.n) {
        if (sg_node.redis) {
            (void) sg_tally_send(sg_open_oldest(), false);

        } else {
            sg_tallies_add_to_zone();
        }
    }
}


bool
sg_tallies_are_late(void)
{
    return sg_open.n != 0;
}


void
sg_tallies_send_workspace(uint64_t workspace)
{
    sg_open_tally_t *open, *next;

    for (open = *sg_open_chain(workspace); open; open = next) {
        next = open->next;

        if (open->addition.workspace == workspace) {
            (void) sg_tally_send(open, true);
        }
    }
}


static void
sg_tallies_make_room(void)
{
    if (sg_node.redis) {
        (void) sg_tally_send(sg_open_oldest(), false);

    } else {
        sg_tallies_flush(true);
    }
}


static sg_open_tally_t *
sg_tally_create(const sg_workspace_t *workspace, uint64_t minute)
{
    sg_open_tally_t  *open;
    sg_open_tally_t **chain = sg_open_chain(workspace->fingerprint);

    if (sg_open.n == SG_MAX_OPEN) {
        sg_tallies_make_room();
    }

    open = sg_free_list_get(&sg_open.unused, sizeof(sg_open_tally_t));
    if (open == NULL) {
        return NULL;
    }

    open->addition.workspace = workspace->fingerprint;
    open->addition.id_len = workspace->id.len;
    ngx_memcpy(open->addition.id, workspace->id.data, workspace->id.len);
    open->addition.minute = minute;
    open->addition.since = UINT64_MAX;
    open->addition.counts.n = 0;

    open->opened = ngx_current_msec;
    open->activity = (sg_activity_t){ 0 };

    open->next = *chain;
    *chain = open;
    ngx_queue_insert_tail(&sg_open.queue, &open->queue);

    if (sg_open.n++ == SG_SENT_AT_EXIT && sg_node.redis) {
        sg_tallies_delay_exit();
    }

    return open;
}


sg_counts_t *
sg_tallies_open(const sg_workspace_t *workspace, uint64_t age,
                const sg_activity_t *activity)
{
    uint64_t         now = sg_tallies_now();
    sg_open_tally_t *open = *sg_open_chain(workspace->fingerprint);

    while (open && open->addition.workspace != workspace->fingerprint) {
        open = open->next;
    }

    if (open == NULL || open->addition.minute != now / SG_MINUTE
        || !sg_counts_have_room(&open->addition.counts))
    {
        open = sg_tally_create(workspace, now / SG_MINUTE);
        if (open == NULL) {
            return NULL;
        }
    }

    /*
     * Rates are averaged from this time on.  It goes back by a minute at most,
     * or one long request would make them look lower than they are.
     */

    open->addition.since = ngx_min(open->addition.since,
                                   now - ngx_min(age, SG_MINUTE));

    if (activity) {
        if (open->activity.requests == 0) {
            ngx_queue_insert_tail(&sg_open.unfed, &open->unfed);
        }

        open->activity.requests += activity->requests;
        open->activity.troubled += activity->troubled;
        open->activity.credits += activity->credits;
    }

    return &open->addition.counts;
}
