#include "store/targets/sg_overrides.h"

#include "nginx_hooks/sg_debug.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define sg_overrides_copy(zone) (&(zone)->overrides[(zone)->generation % 2])


static sg_script_t sg_overrides_script = { SG_SCRIPT_OVERRIDES };

static sg_store_call_t sg_poll;

/* This worker's own copy, into which the names of its rules point. */
static struct {
    ngx_atomic_uint_t generation;
    sg_target_rule_t  rule[SG_OVERRIDES_MAX];
    u_char            text[SG_OVERRIDES_SIZE];
} sg_parsed;


const sg_target_rules_t *
sg_overrides_rules(void)
{
    size_t               len;
    sg_target_zone_t    *zone = sg_node.targets;
    sg_target_rules_t   *rules = &sg_node.conf->target_rules;
    sg_overrides_copy_t *copy;

    if (zone == NULL) {
        return NULL;
    }

    if (sg_parsed.generation == zone->generation) {
        return rules;
    }

    ngx_shmtx_lock(zone->mutex);

    copy = sg_overrides_copy(zone);
    len = copy->len;
    ngx_memcpy(sg_parsed.text, copy->text, len);
    sg_parsed.generation = zone->generation;

    ngx_shmtx_unlock(zone->mutex);

    rules->overrides.rule = sg_parsed.rule;
    sg_override_parse(sg_str(sg_parsed.text, len), &rules->overrides);

    sg_debug(ngx_cycle->log, "%uz targets have an override",
             rules->overrides.n);

    return rules;
}


bool
sg_overrides_are_known(void)
{
    return sg_node.targets == NULL || sg_node.redis == NULL
           || sg_node.targets->overrides_known;
}


/*
 * Writes the text in place of its part "old" to the spare copy, and then makes
 * that the current one.  The zone must be locked.
 */
static void
sg_overrides_publish(int64_t version, sg_str_t text, sg_str_t old,
                     sg_str_t new_part)
{
    u_char              *p;
    size_t               before = old.data - text.data;
    sg_target_zone_t    *zone = sg_node.targets;
    sg_overrides_copy_t *spare = &zone->overrides[(zone->generation + 1) % 2];

    p = sg_put(spare->text, sg_str(text.data, before));
    p = sg_put(p, new_part);
    p = sg_put(p, sg_str(old.data + old.len, text.len - before - old.len));

    spare->len = p - spare->text;
    spare->version = version;

    ngx_memory_barrier();
    zone->generation++;
}


static json_int_t
sg_overrides_version(void)
{
    json_int_t version;

    ngx_shmtx_lock(sg_node.targets->mutex);
    version = sg_overrides_copy(sg_node.targets)->version;
    ngx_shmtx_unlock(sg_node.targets->mutex);

    return version;
}


static ngx_int_t
sg_overrides_send(sg_store_call_t *call, json_t *args)
{
    return sg_store_call_send(call, &sg_overrides_script, SG_TARGETS_TAG,
                              "overrides", args);
}


ngx_int_t
sg_overrides_fetch(sg_store_call_t *call)
{
    if (sg_node.redis == NULL) {
        return sg_store_call_finish(call, json_array());
    }

    return sg_overrides_send(call,
                             json_pack("[sI]", "read", sg_overrides_version()));
}


static sg_override_change_e
sg_overrides_change_locally(sg_str_t domain, sg_str_t line)
{
    sg_str_t             text, old;
    sg_overrides_copy_t *copy = sg_overrides_copy(sg_node.targets);

    text = sg_str(copy->text, copy->len);
    old = sg_override_find(text, domain);

    if (old.len == 0 && line.len == 0) {
        return SG_OVERRIDE_ABSENT;
    }

    if ((old.len == 0 && sg_override_count(text) >= SG_OVERRIDES_MAX)
        || text.len - old.len + line.len > SG_OVERRIDES_SIZE)
    {
        return SG_OVERRIDE_NO_ROOM;
    }

    sg_overrides_publish(copy->version + 1, text, old, line);

    return SG_OVERRIDE_CHANGED;
}


ngx_int_t
sg_overrides_change(sg_store_call_t *call, const sg_target_rule_t *rule)
{
    char                 buf[SG_OVERRIDE_SIZE];
    sg_str_t             line = sg_literal("");
    sg_override_change_e change;

    if (rule->gives) {
        line = sg_override_line(rule, buf);

        if (line.len == 0) {
            return sg_store_call_finish(call, NULL);
        }
    }

    if (sg_node.redis) {
        return sg_overrides_send(
            call, json_pack("[sIs%s%]", "set", sg_overrides_version(),
                            sg_packed(rule->domain), sg_packed(line)));
    }

    ngx_shmtx_lock(sg_node.targets->mutex);
    change = sg_overrides_change_locally(rule->domain, line);
    ngx_shmtx_unlock(sg_node.targets->mutex);

    return sg_store_call_finish(call, json_pack("[iisi]", 0, 0, "", change));
}


/* Whether a worker has room for the text, which a later release may have set. */
static bool
sg_overrides_fit(sg_str_t text)
{
    static ngx_atomic_t next_complaint;

    if (text.len <= SG_OVERRIDES_SIZE
        && sg_override_count(text) <= SG_OVERRIDES_MAX)
    {
        return true;
    }

    if (sg_interval_due(&next_complaint, 60000)) {
        ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                      "scrapegate: Redis has more overrides of targets than "
                      "this version can hold; they are ignored");
    }

    return false;
}


void
sg_overrides_learn(sg_store_call_t *call)
{
    json_t              *restore = NULL;
    int64_t              asked = sg_result_number(call, 0);
    int64_t              version = sg_result_number(call, 1);
    sg_str_t             text = sg_result_text(call, 2);
    sg_target_zone_t    *zone = sg_node.targets;
    sg_overrides_copy_t *copy;

    if (sg_node.redis == NULL || call->result == NULL) {
        return;
    }

    ngx_shmtx_lock(zone->mutex);

    copy = sg_overrides_copy(zone);

    /*
     * If another call has changed the copy meanwhile, this reply may be the
     * older of the two.  Otherwise Redis is right even with a lower version, as
     * after a failover.
     */

    if (version == 0 && copy->len) {
        restore = json_pack("[sIs%]", "restore", (json_int_t) copy->version,
                            copy->text, copy->len);

    } else if (version != asked
               && (copy->version == asked || copy->version < version)
               && sg_overrides_fit(text))
    {
        sg_overrides_publish(version, text, sg_str(text.data, 0),
                             sg_literal(""));
    }

    zone->overrides_known = true;

    ngx_shmtx_unlock(zone->mutex);

    if (restore) {
        ngx_log_error(NGX_LOG_NOTICE, ngx_cycle->log, 0,
                      "scrapegate: Redis lacks the overrides of targets, and "
                      "gets this node's");
        (void) sg_overrides_send(NULL, restore);
    }
}


static void
sg_overrides_polled(sg_waiter_t *waiter)
{
    sg_overrides_learn(&sg_poll);
    sg_store_call_end(&sg_poll);
}


void
sg_overrides_poll(void)
{
    if (sg_node.targets && sg_poll.waiter.awaited == NULL) {
        sg_poll.waiter.wake = sg_overrides_polled;
        (void) sg_overrides_fetch(&sg_poll);
    }
}
