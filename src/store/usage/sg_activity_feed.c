#include "store/usage/sg_activity_feed.h"

#include "core/base/sg_buffer.h"
#include "core/base/sg_free_list.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/usage/sg_activity.h"
#include "store/usage/sg_activity_zone.h"


#define SG_FEED_INTERVAL 1000
#define SG_FEED_PER_CALL 500
#define SG_FEED_MAX      65536
#define SG_FEED_CHAINS   4096

#define SG_ADDITION_SIZE (SG_ID_MAX + 4 * (NGX_INT64_LEN + 1) + 1)


typedef struct sg_addition_s sg_addition_t;

struct sg_addition_s {
    sg_addition_t *next; /* in its hash chain, which is newest first */
    ngx_queue_t    queue;
    uint64_t       workspace;
    sg_activity_t  activity;
    uint32_t       minute;
    uint32_t       id_len;
    u_char         id[SG_ID_MAX];
};


static struct {
    sg_addition_t *chain[SG_FEED_CHAINS];
    ngx_queue_t    troubled;
    ngx_queue_t    others;
    size_t         n;
    sg_free_list_t unused;
    ngx_atomic_t   send_at;
} sg_feed = { .troubled = { &sg_feed.troubled, &sg_feed.troubled },
              .others = { &sg_feed.others, &sg_feed.others } };


static void
sg_addition_remove(sg_addition_t *addition)
{
    sg_addition_t **link = &sg_feed.chain[addition->workspace % SG_FEED_CHAINS];

    while (*link != addition) {
        link = &(*link)->next;
    }

    *link = addition->next;
    ngx_queue_remove(&addition->queue);
    sg_feed.n--;

    sg_free_list_put(&sg_feed.unused, addition);
}


/*
 * An addition is for one minute, as a tally is.  But while one call cannot take
 * all, a workspace's counts move on to the later minute, or additions would
 * come faster than they go.
 */
static sg_addition_t *
sg_addition_find(uint64_t workspace, uint32_t minute)
{
    sg_addition_t *addition = sg_feed.chain[workspace % SG_FEED_CHAINS];

    while (addition && addition->workspace != workspace) {
        addition = addition->next;
    }

    if (addition && sg_feed.n > SG_FEED_PER_CALL) {
        addition->minute = ngx_max(addition->minute, minute);
        return addition;
    }

    return addition && addition->minute == minute ? addition : NULL;
}


static sg_addition_t *
sg_addition_create(sg_str_t id, uint64_t workspace, uint32_t minute)
{
    sg_addition_t  *addition;
    sg_addition_t **chain = &sg_feed.chain[workspace % SG_FEED_CHAINS];

    if (sg_feed.n == SG_FEED_MAX) {
        return NULL;
    }

    addition = sg_free_list_get(&sg_feed.unused, sizeof(sg_addition_t));
    if (addition == NULL) {
        return NULL;
    }

    *addition = (sg_addition_t){ .next = *chain,
                                 .workspace = workspace,
                                 .minute = minute,
                                 .id_len = (uint32_t) id.len };
    (void) sg_put(addition->id, id);

    *chain = addition;
    ngx_queue_insert_tail(&sg_feed.others, &addition->queue);
    sg_feed.n++;

    return addition;
}


void
sg_activity_feed_add(sg_str_t id, uint64_t fingerprint, uint32_t minute,
                     const sg_activity_t *activity)
{
    sg_addition_t *addition;

    if ((activity->requests | activity->troubled | activity->credits) == 0) {
        return;
    }

    if (sg_node.redis == NULL) {
        sg_activity_zone_add(fingerprint, minute, activity);
        return;
    }

    addition = sg_addition_find(fingerprint, minute);

    if (addition == NULL) {
        if (sg_feed.n == SG_FEED_MAX && activity->troubled
            && !ngx_queue_empty(&sg_feed.others))
        {
            sg_addition_remove(sg_container(ngx_queue_last(&sg_feed.others),
                                            sg_addition_t, queue));
        }

        addition = sg_addition_create(id, fingerprint, minute);
        if (addition == NULL) {
            return;
        }
    }

    if (activity->troubled && addition->activity.troubled == 0) {
        ngx_queue_remove(&addition->queue);
        ngx_queue_insert_tail(&sg_feed.troubled, &addition->queue);
    }

    addition->activity.requests += activity->requests;
    addition->activity.troubled += activity->troubled;
    addition->activity.credits += activity->credits;
}


/* Moves up to "max" additions of the queue to the text.  Returns how many. */
static size_t
sg_feed_take(ngx_queue_t *queue, size_t max, sg_buffer_t *text)
{
    size_t         n;
    u_char         line[SG_ADDITION_SIZE], *end;
    sg_addition_t *addition;

    for (n = 0; n < max && !ngx_queue_empty(queue); n++) {
        addition = sg_container(ngx_queue_head(queue), sg_addition_t, queue);

        end = ngx_sprintf(
            line, "%*s %uD %uL %uL %uL ", (size_t) addition->id_len,
            addition->id, addition->minute, addition->activity.requests,
            addition->activity.troubled, addition->activity.credits);

        sg_buffer_add(text, sg_str(line, end - line));
        sg_addition_remove(addition);
    }

    return n;
}


/* The others have half of a call at least, so that they too get their turn. */
static void
sg_feed_send(void)
{
    size_t      left = SG_FEED_PER_CALL;
    sg_buffer_t text = { 0 };

    left -= sg_feed_take(&sg_feed.troubled, left / 2, &text);
    left -= sg_feed_take(&sg_feed.others, left, &text);
    (void) sg_feed_take(&sg_feed.troubled, left, &text);

    if (!text.failed) {
        sg_activity_send(sg_view(text));
    }

    sg_buffer_free(&text);
}


void
sg_activity_feed_flush(bool all)
{
    /* While Redis is away, the additions stay in the worker. */

    while (sg_feed.n && sg_redis_available(sg_node.redis, SG_ACTIVITY_TAG)
           && (all || sg_interval_due(&sg_feed.send_at, SG_FEED_INTERVAL)))
    {
        sg_feed_send();
    }
}
