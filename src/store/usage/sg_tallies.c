#include "store/usage/sg_tallies.h"

#include "store/sg_node.h"
#include "store/usage/sg_activity_feed.h"

#include <sg_scripts.h>


#define SG_MAX_OPEN         2048
#define SG_FLUSHES_PER_TICK 64
#define SG_MINUTE_KEY       "usage:%uL "
#define SG_MINUTE_SIZE      (sizeof(SG_MINUTE_KEY) + NGX_INT64_LEN)

#define sg_tally_name(workspace, minute, number)                               \
    ((sg_name_t){ (workspace), (minute) << 16 | (number) })


typedef struct sg_open_tally_s sg_open_tally_t;

struct sg_open_tally_s {
    sg_open_tally_t *next; /* in its hash chain */
    ngx_queue_t      queue;
    uint64_t         workspace;
    uint64_t         opened;
    size_t           id_len;
    u_char           id[SG_ID_MAX];
    sg_tally_t       tally;
};


static sg_script_t sg_tally_script = { SG_SCRIPT_TALLY };

static struct {
    sg_open_tally_t *chain[SG_MAX_OPEN];
    ngx_queue_t      queue;
    size_t           n;
} sg_open;


_Static_assert(SG_TALLY_TIME_FIELD == SG_TALLY_SINCE, "tally.lua needs it");


uint64_t
sg_tallies_now(void)
{
    ngx_time_t *now = ngx_timeofday();

    return (uint64_t) now->sec * 1000 + now->msec;
}


void
sg_tallies_init(void)
{
    ngx_queue_init(&sg_open.queue);
}


/* Returns false if Redis cannot be asked. */
static bool
sg_tally_send(sg_open_tally_t *open, uint64_t minute)
{
    u_char   text[SG_TALLY_SIZE * (NGX_INT64_LEN + 5)], *p = text;
    u_char   key[SG_MINUTE_SIZE];
    uint64_t i;

    for (i = 0; i < SG_TALLY_SIZE; i++) {
        if (open->tally.count[i]) {
            p = ngx_sprintf(p, "%uL %uL ", i, open->tally.count[i]);
        }
    }

    ngx_sprintf(key, SG_MINUTE_KEY "%Z", minute);

    return sg_store_call_send(NULL, &sg_tally_script,
                              sg_str(open->id, open->id_len), (char *) key,
                              json_pack("[s%I]", text, (size_t) (p - text),
                                        (json_int_t) SG_TALLY_TTL))
           == NGX_AGAIN;
}


static void
sg_tally_add_to_zone(sg_open_tally_t *open, uint64_t minute)
{
    uint64_t    i, now, count;
    sg_name_t   name;
    sg_table_t *table = &sg_node.zone->tallies;

    now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < SG_TALLY_SIZE; i++) {
        if (open->tally.count[i] == 0) {
            continue;
        }

        name = sg_tally_name(open->workspace, minute, i);
        count = sg_table_get(table, name, now).count;

        if (i != SG_TALLY_SINCE) {
            count += open->tally.count[i];

        } else if (count == 0 || open->tally.count[i] < count) {
            count = open->tally.count[i];
        }

        (void) sg_table_put(table, name,
                            (sg_window_t){ count, now + SG_TALLY_TTL }, now);
    }

    sg_zone_unlock(sg_node.zone);
}


/*
 * The link that points at the workspace's tally, or else the end of its chain.
 */
static sg_open_tally_t **
sg_tallies_find_link(uint64_t workspace)
{
    sg_open_tally_t **link = &sg_open.chain[workspace % SG_MAX_OPEN];

    while (*link && (*link)->workspace != workspace) {
        link = &(*link)->next;
    }

    return link;
}


/* With "may_keep", a tally that Redis cannot take goes to the queue's end. */
static void
sg_tallies_flush_oldest(bool may_keep)
{
    sg_open_tally_t *open = sg_container(ngx_queue_head(&sg_open.queue),
                                         sg_open_tally_t, queue);

    ngx_queue_remove(&open->queue);

    if (sg_node.redis == NULL) {
        sg_tally_add_to_zone(open, sg_tallies_now() / SG_MINUTE);

    } else if (!sg_tally_send(open, sg_tallies_now() / SG_MINUTE) && may_keep
               && sg_now() - open->opened < SG_TALLY_TTL)
    {
        ngx_queue_insert_tail(&sg_open.queue, &open->queue);
        return;
    }

    sg_activity_feed_add(
        sg_str(open->id, open->id_len), open->workspace,
        sg_tallies_now() / SG_MINUTE,
        &(sg_activity_t){ .requests = sg_tally_requests(&open->tally),
                          .troubled = sg_tally_troubled(&open->tally),
                          .credits = sg_tally_credits(&open->tally) });

    *sg_tallies_find_link(open->workspace) = open->next;
    sg_open.n--;

    ngx_free(open);
}


void
sg_tallies_flush(bool all)
{
    size_t n = all ? sg_open.n : ngx_min(sg_open.n, SG_FLUSHES_PER_TICK);

    while (n--) {
        sg_tallies_flush_oldest(!all);
    }
}


static sg_open_tally_t *
sg_tallies_create(const sg_workspace_t *workspace)
{
    sg_open_tally_t *open;

    if (sg_open.n == SG_MAX_OPEN) {
        sg_tallies_flush_oldest(false);
    }

    open = ngx_calloc(sizeof(sg_open_tally_t), ngx_cycle->log);
    if (open == NULL) {
        return NULL;
    }

    open->workspace = workspace->fingerprint;
    open->opened = sg_now();
    open->id_len = workspace->id.len;
    ngx_memcpy(open->id, workspace->id.data, workspace->id.len);

    *sg_tallies_find_link(open->workspace) = open;
    ngx_queue_insert_tail(&sg_open.queue, &open->queue);
    sg_open.n++;

    return open;
}


sg_tally_t *
sg_tallies_open(const sg_workspace_t *workspace, uint64_t age)
{
    sg_open_tally_t *open = *sg_tallies_find_link(workspace->fingerprint);

    if (open == NULL) {
        open = sg_tallies_create(workspace);
        if (open == NULL) {
            return NULL;
        }
    }

    /*
     * Rates are averaged from this time on.  It goes back by a minute at most,
     * or one long request would make them look lower than they are.
     */

    sg_tally_merge(&open->tally, SG_TALLY_SINCE,
                   sg_tallies_now() - ngx_min(age, SG_MINUTE));

    return &open->tally;
}


static void
sg_tallies_read_zone(json_t *result, uint64_t workspace, uint64_t minute)
{
    uint64_t i, now, count;

    now = sg_zone_lock_now(sg_node.zone);

    for (i = 0; i < SG_TALLY_SIZE; i++) {
        count = sg_table_get(&sg_node.zone->tallies,
                             sg_tally_name(workspace, minute, i), now)
                    .count;

        if (count) {
            (void) json_array_append_new(result, json_integer((json_int_t) i));
            (void) json_array_append_new(result,
                                         json_integer((json_int_t) count));
        }
    }

    sg_zone_unlock(sg_node.zone);

    (void) json_array_append_new(result, json_integer(SG_TALLY_END));
    (void) json_array_append_new(result, json_integer(0));
}


ngx_int_t
sg_tallies_read(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    u_char   keys[SG_MINUTES * SG_MINUTE_SIZE], *p = keys;
    json_t  *result = sg_node.redis ? NULL : json_array();
    uint64_t i, minute = sg_tallies_now() / SG_MINUTE;

    for (i = 0; i < SG_MINUTES; i++) {
        if (sg_node.redis) {
            p = ngx_sprintf(p, SG_MINUTE_KEY, minute - i);

        } else {
            sg_tallies_read_zone(result, workspace->fingerprint, minute - i);
        }
    }

    *p = '\0';

    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, result);
    }

    return sg_store_call_send(call, &sg_tally_script, workspace->id,
                              (char *) keys, json_pack("[s]", ""));
}


void
sg_tallies_part(sg_store_call_t *call, size_t first, size_t minutes,
                sg_tally_t *tally)
{
    size_t i, minute = 0;

    ngx_memzero(tally, sizeof(sg_tally_t));

    for (i = 0; i + 1 < json_array_size(call->result); i += 2) {
        if (sg_result_number(call, i) == SG_TALLY_END) {
            minute++;

        } else if (minute >= first && minute < first + minutes) {
            sg_tally_merge(tally, sg_result_number(call, i),
                           sg_result_number(call, i + 1));
        }
    }
}


sg_evidence_t
sg_tallies_evidence(sg_store_call_t *call)
{
    sg_tally_t    tally;
    sg_evidence_t evidence;
    bool minute_is_young = sg_tallies_now() % SG_MINUTE < SG_MINUTE / 2;

    sg_tallies_sum(call, &tally);
    evidence = sg_tally_evidence(&tally);

    sg_tallies_part(call, 0, minute_is_young ? 2 : 1, &tally);
    sg_evidence_set_ongoing(&evidence, &tally);

    return evidence;
}
