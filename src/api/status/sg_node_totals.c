#include "api/status/sg_node_totals.h"

#include "api/sg_api_json.h"
#include "store/sg_node.h"


/* A node that has not written its summary for so many ms is silent. */
#define SG_NODE_SILENT 10000

#define SG_NODE_NAME_SIZE 320


bool
sg_node_totals_init(sg_node_totals_t *totals)
{
    *totals = (sg_node_totals_t){ .nodes = json_object(),
                                  .decisions = json_object(),
                                  .counts = json_object(),
                                  .servers = json_object(),
                                  .redis = json_object() };

    return totals->nodes && totals->decisions && totals->counts
           && totals->servers && totals->redis;
}


void
sg_node_totals_free(sg_node_totals_t *totals)
{
    json_decref(totals->nodes);
    json_decref(totals->decisions);
    json_decref(totals->counts);
    json_decref(totals->servers);
    json_decref(totals->redis);
}


static void
sg_totals_add_counts(json_t *sums, json_t *counts)
{
    json_t     *count;
    const char *name;

    json_object_foreach(counts, name, count)
    {
        (void) json_object_set_new(sums, name,
                                   json_integer(sg_json_count(sums, name)
                                                + json_integer_value(count)));
    }
}


static void
sg_totals_add_servers(json_t *sums, json_t *servers)
{
    json_t     *row, *sum;
    const char *name;

    json_object_foreach(servers, name, row)
    {
        sum = json_object_get(sums, name);
        sum = json_pack(
            "[III]", sg_totals_server_tries(sum) + sg_totals_server_tries(row),
            sg_totals_server_failed(sum) + sg_totals_server_failed(row),
            ngx_max(sg_totals_server_state(sum), sg_totals_server_state(row)));

        (void) json_object_set_new(sums, name, sum);
    }
}


/* A server of Redis is up if it answers every node. */
static void
sg_totals_add_redis(json_t *sums, json_t *servers)
{
    json_t     *up;
    const char *address;

    json_object_foreach(servers, address, up)
    {
        if (!json_is_false(json_object_get(sums, address))) {
            (void) json_object_set_new(sums, address,
                                       json_boolean(json_is_true(up)));
        }
    }
}


static double
sg_spool_part_free(json_t *spool)
{
    return (double) sg_json_count(spool, "free")
           / (double) sg_json_count(spool, "size");
}


static void
sg_totals_add_spool(sg_node_totals_t *totals, json_t *spool)
{
    if (spool == NULL) {
        return;
    }

    totals->spool_is_away |= !json_is_true(json_object_get(spool, "up"));

    if (sg_json_count(totals->spool, "size") <= 0
        || (sg_json_count(spool, "size") > 0
            && sg_spool_part_free(spool) < sg_spool_part_free(totals->spool)))
    {
        totals->spool = spool;
    }
}


/*
 * A node that was restarted has a new id and its old name, and takes the place
 * of its silent self.  Until that is silent, both are listed, as are any two
 * live nodes that have one name.
 */
static bool
sg_totals_list_node(sg_node_totals_t *totals, json_t *summary)
{
    u_char     key[SG_NODE_NAME_SIZE], *p;
    json_t    *listed;
    ngx_uint_t n = 1;
    sg_str_t   name = sg_json_text(json_object_get(summary, "name"));

    do {
        p = ngx_snprintf(key, sizeof(key), n == 1 ? "%V" : "%V (%ui)", &name,
                         n);
        listed = json_object_getn(totals->nodes, (char *) key, p - key);
        n++;

    } while (listed && !sg_node_is_silent(listed) && p < key + sizeof(key));

    return json_object_setn_new(totals->nodes, (char *) key, p - key, summary)
           == 0;
}


void
sg_node_totals_add(sg_node_totals_t *totals, json_t *summary, int64_t seen,
                   int64_t age)
{
    bool    silent = age > SG_NODE_SILENT;
    json_t *plans = json_object_get(summary, "unknown_plan");

    if (!json_is_string(json_object_get(summary, "name"))
        || !json_is_string(json_object_get(summary, "version"))
        || json_object_set_new(summary, "seen", sg_api_date_json(seen)) != 0
        || json_object_set_new(summary, "silent", json_boolean(silent)) != 0)
    {
        json_decref(summary);
        return;
    }

    if (!sg_totals_list_node(totals, summary) || silent) {
        return;
    }

    totals->seconds = ngx_max(totals->seconds,
                              sg_json_count(summary, "seconds"));

    sg_totals_add_counts(totals->decisions,
                         json_object_get(summary, "decisions"));
    sg_totals_add_counts(totals->counts, json_object_get(summary, "counts"));
    sg_totals_add_servers(totals->servers, json_object_get(summary, "servers"));
    sg_totals_add_redis(totals->redis, json_object_get(summary, "redis"));
    sg_totals_add_spool(totals, json_object_get(summary, "spool"));

    if (sg_json_count(plans, "count")
        > sg_json_count(totals->unknown_plan, "count"))
    {
        totals->unknown_plan = plans;
    }
}


json_int_t
sg_node_totals_requests(const sg_node_totals_t *totals)
{
    json_t     *count;
    json_int_t  total = 0;
    const char *code;

    json_object_foreach(totals->decisions, code, count)
    {
        total += json_integer_value(count);
    }

    return total;
}


static int
sg_totals_compare_names(const void *one, const void *two)
{
    return ngx_strcmp(*(const char *const *) one, *(const char *const *) two);
}


/* An array of what "show" makes of each member, in the order of their names. */
static json_t *
sg_totals_list(json_t *object, json_t *(*show)(const char *, json_t *) )
{
    size_t       i = 0, n = json_object_size(object);
    json_t      *value, *list;
    const char  *name;
    const char **names = ngx_alloc((n + 1) * sizeof(char *), ngx_cycle->log);

    if (names == NULL) {
        return NULL;
    }

    json_object_foreach(object, name, value)
    {
        names[i++] = name;
    }

    n = i;
    ngx_qsort(names, n, sizeof(char *), sg_totals_compare_names);

    list = json_array();

    for (i = 0; i < n; i++) {
        (void) json_array_append_new(
            list, show(names[i], json_object_get(object, names[i])));
    }

    ngx_free(names);

    return list;
}


static json_t *
sg_totals_show_node(const char *name, json_t *node)
{
    return json_pack("{ss sO sO sO sI sI sf}", "name", name, "version",
                     json_object_get(node, "version"), "seen",
                     json_object_get(node, "seen"), "silent",
                     json_object_get(node, "silent"), "slots_in_use",
                     sg_json_count(node, "slots"), "queued",
                     sg_json_count(node, "queued"), "memory_used_ratio",
                     json_number_value(json_object_get(node, "memory")));
}


static json_t *
sg_totals_show_server(const char *name, json_t *row)
{
    return json_pack(
        "{ss sI sI sb sb}", "server", name, "tries",
        sg_totals_server_tries(row), "failed", sg_totals_server_failed(row),
        "failing", sg_totals_server_state(row) >= SG_SERVER_FAILING, "suspect",
        sg_totals_server_state(row) == SG_SERVER_SUSPECT);
}


static json_t *
sg_totals_show_redis_server(const char *address, json_t *up)
{
    return json_pack("{ss sO}", "address", address, "up", up);
}


static json_t *
sg_totals_show_redis(const sg_node_totals_t *totals)
{
    bool        up = !totals->lacks_others;
    json_t     *answers, *mean = NULL;
    json_int_t  us, calls = sg_json_count(totals->counts, "redis_calls");
    const char *address;

    if (sg_node.redis == NULL) {
        return NULL;
    }

    json_object_foreach(totals->redis, address, answers)
    {
        up = up && json_is_true(answers);
    }

    if (calls > 0) {
        us = sg_json_count(totals->counts, "redis_us") / calls;
        mean = json_real((double) us / 1000);
    }

    return json_pack("{sb so so? sI}", "up", up, "servers",
                     sg_totals_list(totals->redis, sg_totals_show_redis_server),
                     "mean_ms", mean, "fallbacks",
                     sg_json_count(totals->counts, "fallbacks"));
}


static json_t *
sg_totals_show_requests(const sg_node_totals_t *totals)
{
    json_t *refused = json_copy(totals->decisions), *counts = totals->counts;

    (void) json_object_del(refused, "PASSED");

    return json_pack("{sI sI sI so sI sI sI}", "seconds", totals->seconds,
                     "total", sg_node_totals_requests(totals), "passed",
                     sg_json_count(totals->decisions, "PASSED"), "refused",
                     refused, "ok", sg_json_count(counts, "ok"), "blocked",
                     sg_json_count(counts, "blocked"), "failed",
                     sg_json_count(counts, "failed"));
}


static json_t *
sg_totals_show_spool(const sg_node_totals_t *totals)
{
    json_t *spool = totals->spool;

    if (spool == NULL) {
        return NULL;
    }

    return json_pack("{sb so so}", "up", !totals->spool_is_away, "free_bytes",
                     sg_api_limit_json(sg_json_count(spool, "free")),
                     "size_bytes",
                     sg_api_limit_json(sg_json_count(spool, "size")));
}


bool
sg_node_totals_show(const sg_node_totals_t *totals, json_t *answer)
{
    json_t *fields;

    fields = json_pack("{so so so so? so?}", "nodes",
                       sg_totals_list(totals->nodes, sg_totals_show_node),
                       "requests", sg_totals_show_requests(totals), "servers",
                       sg_totals_list(totals->servers, sg_totals_show_server),
                       "redis", sg_totals_show_redis(totals), "spool",
                       sg_totals_show_spool(totals));

    return json_object_update_new(answer, fields) == 0;
}
