#include "store/targets/sg_target_tallies.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_WINDOW_STEP      300 /* s */
#define SG_WINDOW_TTL       (2 * SG_WINDOW_STEP * 1000)
#define SG_TALLIES_PER_CALL 50

#define SG_WINDOW_KEYS "ranking:%T tallies:%T "
#define SG_KEYS_SIZE   (2 * (sizeof(SG_WINDOW_KEYS) + 2 * NGX_TIME_T_LEN))

/* With Redis, the node has no windows, but only what it has not yet flushed. */
#define SG_UNFLUSHED 0

/* With the node's random id in it, clients cannot aim at a bucket. */
#define sg_domain_name(domain) sg_fingerprint(sg_node.zone->id, domain)


_Static_assert(SG_HOST_MAX < SG_DOMAIN_SIZE && SG_ID_MAX < SG_WORKSPACE_SIZE,
               "a tally has room for their names");


static sg_script_t sg_target_tallies_script = { SG_SCRIPT_TARGET_TALLIES };


time_t
sg_target_tallies_since(void)
{
    return (ngx_time() / SG_WINDOW_STEP - 1) * SG_WINDOW_STEP;
}


/*
 * The node's tallies of that window, or NULL if a later one has their place
 * already: the clocks of workers differ a little.  The zone must be locked.
 */
static sg_domain_tallies_t *
sg_window_tallies(time_t since)
{
    sg_target_window_t *window;

    window = &sg_node.targets->window[since / SG_WINDOW_STEP % 2];

    if (window->since == since + (time_t) 2 * SG_WINDOW_STEP) {
        return NULL;
    }

    if (window->since != since) {
        sg_domain_tallies_clear(&window->tallies);
        window->since = since;
    }

    return &window->tallies;
}


static void
sg_window_add(time_t since, const sg_domain_count_t *count)
{
    sg_domain_tallies_t *tallies = sg_window_tallies(since);

    if (tallies) {
        sg_domain_tallies_add(tallies, count);
    }
}


void
sg_target_tallies_add(sg_domain_count_t *count)
{
    time_t since = sg_target_tallies_since();

    count->domain_name = sg_domain_name(count->domain);

    ngx_shmtx_lock(sg_node.targets->mutex);

    if (sg_node.redis) {
        sg_window_add(SG_UNFLUSHED, count);
        sg_node.targets->unflushed = true;

    } else {
        sg_window_add(since, count);
        sg_window_add(since + SG_WINDOW_STEP, count);
    }

    ngx_shmtx_unlock(sg_node.targets->mutex);
}


/* An empty text if there is no tally. */
static json_t *
sg_tally_text(const sg_domain_tally_t *tally)
{
    json_t     *text;
    sg_buffer_t buffer = { 0 };

    if (tally) {
        sg_domain_tally_write(tally, &buffer);
    }

    text = buffer.failed ? NULL : json_pack("s%", sg_packed(buffer));

    sg_buffer_free(&buffer);

    return text;
}


static ngx_int_t
sg_target_tallies_send(sg_store_call_t *call, time_t since, size_t windows,
                       json_t *args)
{
    u_char keys[SG_KEYS_SIZE], *p = keys;

    for (; windows; windows--, since += SG_WINDOW_STEP) {
        p = ngx_sprintf(p, SG_WINDOW_KEYS, since, since);
    }

    *p = '\0';

    return sg_store_call_send(call, &sg_target_tallies_script, SG_TARGETS_TAG,
                              (char *) keys, args);
}


static void
sg_target_tallies_flush_busiest(void)
{
    size_t               i, n, index[SG_TALLIES_PER_CALL];
    json_t              *pair, *args = json_pack("[si]", "add", SG_WINDOW_TTL);
    sg_domain_tally_t   *tally;
    sg_domain_tallies_t *tallies;

    ngx_shmtx_lock(sg_node.targets->mutex);

    tallies = sg_window_tallies(SG_UNFLUSHED);
    n = sg_domain_tallies_busiest(tallies, index, SG_TALLIES_PER_CALL);

    for (i = 0; i < n; i++) {
        tally = &tallies->tally[index[i]];
        pair = json_pack("[so]", tally->domain, sg_tally_text(tally));

        (void) json_array_extend(args, pair);
        json_decref(pair);

        sg_domain_tally_reset(tally);
    }

    if (sg_interval_due(&sg_node.targets->age_at, SG_WINDOW_TTL / 2)) {
        sg_domain_tallies_age(tallies);
    }

    sg_node.targets->unflushed = n == SG_TALLIES_PER_CALL;

    ngx_shmtx_unlock(sg_node.targets->mutex);

    (void) sg_target_tallies_send(NULL, sg_target_tallies_since(), 2, args);
}


void
sg_target_tallies_flush(bool all)
{
    size_t calls = all ? SG_DOMAIN_TALLIES / SG_TALLIES_PER_CALL + 1 : 1;

    /* While Redis is away, the tallies stay in the node. */

    for (;
         calls && sg_node.targets && sg_node.targets->unflushed && sg_node.redis
         && sg_redis_available(sg_node.redis, SG_TARGETS_TAG);
         calls--)
    {
        sg_target_tallies_flush_busiest();
    }
}


ngx_int_t
sg_target_tallies_rank(sg_store_call_t *call, time_t since)
{
    size_t               i, n = 0, index[SG_DOMAIN_TALLIES];
    json_t              *result;
    sg_domain_tally_t   *tally;
    sg_domain_tallies_t *tallies;

    if (sg_node.redis) {
        return sg_target_tallies_send(call, since, 1, json_pack("[s]", "rank"));
    }

    result = json_array();

    ngx_shmtx_lock(sg_node.targets->mutex);

    tallies = sg_window_tallies(since);

    if (tallies) {
        n = sg_domain_tallies_busiest(tallies, index, SG_DOMAIN_TALLIES);
    }

    for (i = 0; i < n; i++) {
        tally = &tallies->tally[index[i]];
        sg_result_add(result, sg_cstr(tally->domain), tally->requests);
    }

    ngx_shmtx_unlock(sg_node.targets->mutex);

    return sg_store_call_finish(call, result);
}


ngx_int_t
sg_target_tallies_read(sg_store_call_t *call, time_t since, json_t *domains)
{
    size_t                   i;
    json_t                  *list, *domain;
    uint64_t                 name;
    sg_domain_tallies_t     *tallies;
    const sg_domain_tally_t *tally;

    if (sg_node.redis) {
        list = json_pack("[s]", "read");
        (void) json_array_extend(list, domains);

        return sg_target_tallies_send(call, since, 1, list);
    }

    list = json_array();

    ngx_shmtx_lock(sg_node.targets->mutex);

    tallies = sg_window_tallies(since);

    json_array_foreach(domains, i, domain)
    {
        name = sg_domain_name(sg_json_text(domain));
        tally = tallies ? sg_domain_tallies_find(tallies, name) : NULL;

        (void) json_array_append_new(list, sg_tally_text(tally));
    }

    ngx_shmtx_unlock(sg_node.targets->mutex);

    return sg_store_call_finish(call, list);
}
