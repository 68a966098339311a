#include "store/usage/sg_activity_feed.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/usage/sg_activity_log.h"
#include "store/usage/sg_activity_zone.h"


#define SG_FEED_INTERVAL    1000
#define SG_FEED_ENTRY_SIZE  32768
#define SG_FEED_MAX_ENTRIES 64


typedef struct {
    sg_redis_call_t call; /* must be first */
    ngx_queue_t     queue;
    size_t          len;
    u_char          data[SG_FEED_ENTRY_SIZE];
} sg_feed_entry_t;


static struct {
    ngx_queue_t  entries; /* that have not been sent, the oldest first */
    size_t       n;
    ngx_atomic_t send_at;
} sg_feed = { .entries = { &sg_feed.entries, &sg_feed.entries } };

#define sg_feed_entry(q) sg_container(q, sg_feed_entry_t, queue)


static sg_feed_entry_t *
sg_feed_take_oldest(void)
{
    sg_feed_entry_t *entry = sg_feed_entry(ngx_queue_head(&sg_feed.entries));

    ngx_queue_remove(&entry->queue);
    sg_feed.n--;

    return entry;
}


/* One with room for an item.  NULL without memory. */
static sg_feed_entry_t *
sg_feed_open_entry(void)
{
    sg_feed_entry_t *entry;

    if (sg_feed.n) {
        entry = sg_feed_entry(ngx_queue_last(&sg_feed.entries));

        if (entry->len + SG_ITEM_SIZE(SG_ID_MAX) <= SG_FEED_ENTRY_SIZE) {
            return entry;
        }
    }

    if (sg_feed.n == SG_FEED_MAX_ENTRIES) {
        entry = sg_feed_take_oldest();

    } else {
        entry = ngx_alloc(sizeof(sg_feed_entry_t), ngx_cycle->log);
    }

    if (entry) {
        entry->len = 0;
        ngx_queue_insert_tail(&sg_feed.entries, &entry->queue);
        sg_feed.n++;
    }

    return entry;
}


void
sg_activity_feed_add(sg_str_t id, uint64_t fingerprint, uint32_t minute,
                     const sg_activity_t *activity)
{
    sg_feed_entry_t *entry;

    if (!(activity->requests | activity->troubled | activity->credits
          | activity->waited))
    {
        return;
    }

    if (sg_node.redis == NULL) {
        sg_activity_zone_count(fingerprint, minute, activity);
        return;
    }

    entry = sg_feed_open_entry();

    if (entry) {
        entry->len = sg_activity_item_put(entry->data + entry->len, SG_ITEM_ADD,
                                          id, minute, activity)
                     - entry->data;
    }
}


static bool
sg_feed_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ACTIVITY_TAG, SG_ACTIVITY_KEY);
    sg_command_add(cmd, sg_literal("append"));
    sg_command_add(cmd, sg_view(*(sg_feed_entry_t *) call));
    sg_command_number(cmd, !ngx_exiting && !ngx_terminate);

    return true;
}


/* An entry without a reply may have been stored, so it is not sent again. */
static void
sg_feed_done(sg_redis_call_t *call, redisReply *reply)
{
    if (sg_reply_has_integers(reply, 1) && reply->element[0]->integer) {
        sg_activity_log_compact((uint64_t) reply->element[0]->integer);
    }

    ngx_free(call);
}


void
sg_activity_feed_flush(bool all)
{
    sg_feed_entry_t *entry;

    sg_activity_log_expire();

    if (sg_feed.n == 0
        || !(all || sg_interval_due(&sg_feed.send_at, SG_FEED_INTERVAL)))
    {
        return;
    }

    while (sg_feed.n && sg_redis_available(sg_node.redis, SG_ACTIVITY_TAG)) {
        entry = sg_feed_take_oldest();
        entry->call = (sg_redis_call_t){ .script = &sg_activity_script,
                                         .encode = sg_feed_encode,
                                         .done = sg_feed_done };

        if (!sg_redis_submit(sg_node.redis, SG_ACTIVITY_TAG, &entry->call)) {
            ngx_queue_insert_head(&sg_feed.entries, &entry->queue);
            sg_feed.n++;
            return;
        }
    }
}


/* With no counts the item is ASCII, as JSON needs it. */
ngx_int_t
sg_activity_forget(sg_store_call_t *call, sg_str_t workspace)
{
    u_char item[SG_ITEM_SIZE(SG_ID_MAX)], *end;

    workspace.len = ngx_min(workspace.len, SG_ID_MAX);
    end = sg_activity_item_put(item, SG_ITEM_FORGET, workspace, 0,
                               &(sg_activity_t){ 0 });

    return sg_store_call_send(
        call, &sg_activity_script, SG_ACTIVITY_TAG, SG_ACTIVITY_KEY,
        json_pack("[ss%i]", "append", item, (size_t) (end - item), 0));
}
