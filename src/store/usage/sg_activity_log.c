#include "store/usage/sg_activity_log.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


/* In ms: for how long sums are kept after a look, and in all. */
#define SG_SUMS_KEPT    60000
#define SG_SUMS_MAX_AGE 3600000

/* A log that grows as fast as it is read must not hold a request for ever. */
#define SG_MAX_READS 4000


/* A worker's copy of the log. */
typedef struct {
    sg_activity_sums_t sums;
    size_t             pages; /* that have been read */
    uint64_t           next;  /* the entry to read next */
    ngx_msec_t         created;
    ngx_msec_t         used;
    size_t             references;
} sg_log_copy_t;


sg_script_t sg_activity_script = { SG_SCRIPT_ACTIVITY };

/* One call at a time is under way, for all looks and for the compaction. */
static struct {
    sg_redis_call_t call;
    bool            busy;
    sg_log_copy_t  *copy;
    ngx_queue_t     looks; /* that wait */
    size_t          reads; /* since the end of the log was last reached */

    uint64_t claim; /* 0 unless this worker compacts */
    size_t   pages_written;
    size_t   bytes_written;
    size_t   pages_sent;
    size_t   bytes_sent;
} sg_log = { .looks = { &sg_log.looks, &sg_log.looks } };


static void sg_log_go_on(bool at_end);


static void
sg_log_copy_release(sg_log_copy_t *copy)
{
    if (copy && --copy->references == 0) {
        sg_arena_free(&copy->sums.arena);
        ngx_free(copy);
    }
}


static void
sg_log_drop_copy(void)
{
    sg_log_copy_release(sg_log.copy);
    sg_log.copy = NULL;
}


/* Ends the wait of all looks.  Without a copy, they fail. */
static void
sg_log_wake(sg_log_copy_t *copy)
{
    ngx_queue_t         woken;
    sg_store_call_t    *call;
    sg_activity_look_t *look;

    sg_log.reads = 0;

    if (ngx_queue_empty(&sg_log.looks)) {
        return;
    }

    /* A request that goes on may end other looks, or begin one. */

    ngx_queue_init(&woken);
    ngx_queue_add(&woken, &sg_log.looks);
    ngx_queue_init(&sg_log.looks);

    while (!ngx_queue_empty(&woken)) {
        look = sg_container(ngx_queue_head(&woken), sg_activity_look_t, queue);
        ngx_queue_remove(&look->queue);

        call = look->call;
        look->call = NULL;

        if (copy) {
            look->sums = &copy->sums;
            copy->references++;
            copy->used = ngx_current_msec;
        }

        (void) sg_store_call_finish(call, copy ? json_array() : NULL);
        sg_waiter_wake(&call->waiter);
    }
}


/* Another worker takes the compaction over once the claim has ended. */
static void
sg_log_fail(void)
{
    sg_log.busy = false;
    sg_log.claim = 0;
    sg_log_wake(NULL);
}


static bool
sg_log_encode_read(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ACTIVITY_TAG, SG_ACTIVITY_KEY);

    if (sg_log.copy->pages < SG_SUMS_PAGES) {
        sg_command_add(cmd, sg_literal("read_pages"));
        sg_command_number(cmd, sg_log.copy->pages);
        sg_command_number(cmd, SG_SUMS_PAGES);

    } else {
        sg_command_add(cmd, sg_literal("read_entries"));
        sg_command_number(cmd, sg_log.copy->next);
    }

    return true;
}


/* Returns false without memory. */
static bool
sg_log_copy_add(sg_log_copy_t *copy, const redisReply *reply)
{
    bool     ok = true;
    size_t   i;
    sg_str_t text;

    copy->sums.minute = ngx_time() / 60;

    if (copy->pages == 0) {
        copy->next = (uint64_t) reply->element[0]->integer;
    }

    for (i = 1; ok && i < reply->elements; i++) {
        text = sg_str(reply->element[i]->str, reply->element[i]->len);

        if (copy->pages < SG_SUMS_PAGES) {
            ok = sg_activity_sums_add_page(&copy->sums, copy->pages++, text);

        } else {
            ok = sg_activity_sums_add_entry(&copy->sums, copy->next++, text);
        }
    }

    return ok;
}


static void
sg_log_read_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_log_copy_t *copy = sg_log.copy;
    bool           of_entries = copy->pages == SG_SUMS_PAGES;

    if (!sg_reply_has_integers(reply, 1) || ++sg_log.reads > SG_MAX_READS) {
        sg_log_fail();

    } else if (reply->element[0]->integer == SG_UNKNOWN) {
        sg_log_drop_copy();
        sg_log_go_on(false);

    } else if (!sg_log_copy_add(copy, reply)) {
        sg_log_drop_copy();
        sg_log_fail();

    } else {
        sg_log_go_on(of_entries
                     && copy->next == (uint64_t) reply->element[0]->integer);
    }
}


static bool
sg_log_encode_write(sg_redis_call_t *call, sg_command_t *cmd)
{
    size_t      i, n = 0, end[SG_SUMS_PAGES + 1] = { 0 };
    size_t      left = SG_SUMS_PAGES - sg_log.pages_written;
    sg_buffer_t text = { 0 };

    while (n < left && text.len < SG_ACTIVITY_CALL_SIZE) {
        sg_activity_sums_write_page(&sg_log.copy->sums,
                                    sg_log.pages_written + n, sg_log.copy->next,
                                    ngx_time() / 60, &text);
        end[++n] = text.len;
    }

    if (text.failed) {
        sg_buffer_free(&text);
        return false;
    }

    sg_log.pages_sent = n;
    sg_log.bytes_sent = text.len;

    sg_layout_plain_key(cmd, SG_ACTIVITY_TAG, SG_ACTIVITY_KEY);
    sg_command_add(cmd, sg_literal("write_pages"));
    sg_command_number(cmd, sg_log.claim);
    sg_command_number(cmd, sg_log.pages_written);
    sg_command_number(cmd, n == left ? sg_log.bytes_written + text.len : 0);

    for (i = 0; i < n; i++) {
        sg_command_add(cmd, sg_str(text.data + end[i], end[i + 1] - end[i]));
    }

    sg_buffer_free(&text);

    return true;
}


static void
sg_log_write_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_log.pages_written += sg_log.pages_sent;
    sg_log.bytes_written += sg_log.bytes_sent;

    if (!sg_reply_has_integers(reply, 1) || reply->element[0]->integer == 0
        || sg_log.pages_written == SG_SUMS_PAGES)
    {
        sg_log.claim = 0;
    }

    sg_log_go_on(false);
}


static bool
sg_log_submit(bool write)
{
    if (sg_log.copy == NULL) {
        sg_log.copy = ngx_calloc(sizeof(sg_log_copy_t), ngx_cycle->log);
        if (sg_log.copy == NULL) {
            return false;
        }

        sg_log.copy->references = 1;
        sg_log.copy->created = ngx_current_msec;
        sg_log.copy->used = ngx_current_msec - SG_SUMS_KEPT;
    }

    sg_log.call = (sg_redis_call_t){ .script = &sg_activity_script,
                                     .encode = sg_log_encode_read,
                                     .done = sg_log_read_done };

    if (write) {
        sg_log.call.encode = sg_log_encode_write;
        sg_log.call.done = sg_log_write_done;
    }

    sg_log.busy = sg_redis_submit(sg_node.redis, SG_ACTIVITY_TAG, &sg_log.call);

    return sg_log.busy;
}


/*
 * Makes the next call, if there is more to do.  Pages are written only right
 * after the end of the log was read, so they never lack what a stored one has.
 */
static void
sg_log_go_on(bool at_end)
{
    bool write = false;

    if (at_end) {
        sg_log_wake(sg_log.copy);

        /* A claim beyond the end is of a log that Redis has lost since. */
        write = sg_log.claim != 0;

        if (sg_log.copy->next < sg_log.claim) {
            sg_log.claim = 0;
            write = false;
        }
    }

    if (sg_log.claim == 0 && ngx_queue_empty(&sg_log.looks)) {
        sg_log.busy = false;

    } else if (!sg_log_submit(write)) {
        sg_log_fail();
    }
}


ngx_int_t
sg_activity_log_look(sg_activity_look_t *look, sg_store_call_t *call)
{
    if (!sg_log.busy && !sg_log_submit(false)) {
        return sg_store_call_finish(call, NULL);
    }

    look->call = call;
    ngx_queue_insert_tail(&sg_log.looks, &look->queue);

    return NGX_AGAIN;
}


void
sg_activity_log_end_look(sg_activity_look_t *look)
{
    if (look->call) {
        ngx_queue_remove(&look->queue);
    }

    if (look->sums) {
        sg_log_copy_release(sg_container(look->sums, sg_log_copy_t, sums));
    }

    ngx_memzero(look, sizeof(sg_activity_look_t));
}


void
sg_activity_log_compact(uint64_t claim)
{
    if (sg_log.claim || (!sg_log.busy && !sg_log_submit(false))) {
        return;
    }

    sg_log.claim = claim;
    sg_log.pages_written = 0;
    sg_log.bytes_written = 0;
}


/* Old sums have workspaces that the pages have long dropped. */
void
sg_activity_log_expire(void)
{
    sg_log_copy_t *copy = sg_log.copy;

    if (copy && !sg_log.busy
        && (ngx_current_msec - copy->used >= SG_SUMS_KEPT
            || ngx_current_msec - copy->created >= SG_SUMS_MAX_AGE))
    {
        sg_log_drop_copy();
    }
}
