#include "store/status/sg_node_summary.h"

#include "core/base/sg_version.h"
#include "store/accounts/sg_plan_check.h"
#include "store/jobs/sg_spool_space.h"
#include "store/sg_node.h"
#include "store/status/sg_metrics.h"
#include "store/status/sg_recent.h"
#include "store/status/sg_servers.h"


#define SG_NAME_SIZE 300

/* A decision that waits for Redis for more microseconds is a slow one. */
#define SG_REDIS_SLOW 50000

/* So many entries tell how full their table is, to within about 2%. */
#define SG_WINDOWS_SAMPLED 2048


/* Its first listening socket tells it from other nodes on the same host. */
static json_t *
sg_summary_name(void)
{
    u_char           name[SG_NAME_SIZE], *p, *last = name + sizeof(name);
    ngx_listening_t *ls = ngx_cycle->listening.elts;

    p = ngx_slprintf(name, last, "%V", &ngx_cycle->hostname);

    if (ngx_cycle->listening.nelts && ngx_inet_wildcard(ls->sockaddr)) {
        p = ngx_slprintf(p, last, ":%d", (int) ngx_inet_get_port(ls->sockaddr));

    } else if (ngx_cycle->listening.nelts) {
        p = ngx_slprintf(p, last, "/%V", &ls->addr_text);
    }

    sg_make_label(name, p - name);

    return json_stringn((char *) name, p - name);
}


/* Of the windows or the leases; other parts forget entries when they are full. */
static double
sg_summary_memory(const sg_lease_gauges_t *leases)
{
    double     most;
    sg_table_t windows = sg_node.zone->callers;

    windows.buckets = ngx_min(windows.buckets, SG_WINDOWS_SAMPLED / SG_WAYS);

    most = ngx_max((double) sg_table_used(&windows, sg_now())
                       / (double) sg_table_size(&windows),
                   (double) leases->records
                       / (double) sg_node.zone->leases.size);

    return (double) (int64_t) (most * 10000) / 10000;
}


static void
sg_summary_count(json_t *counts, const char *name, uint64_t n)
{
    if (n) {
        n += json_integer_value(json_object_get(counts, name));
        (void) json_object_set_new(counts, name, json_integer((json_int_t) n));
    }
}


static json_t *
sg_summary_decisions(const sg_counters_t *c)
{
    size_t   code;
    uint64_t all;
    json_t  *decisions = json_object();

    for (code = 0; code < sg_countof(c->decisions); code++) {
        /* A worker may have been between its two counts for one request. */
        all = ngx_max(c->decisions[code], c->api_decisions[code]);

        sg_summary_count(decisions, sg_refusals[code].code,
                         all - c->api_decisions[code]);
    }

    return decisions;
}


static json_t *
sg_summary_counts(const sg_counters_t *c)
{
    size_t                i;
    json_t               *counts = json_object();
    const ngx_atomic_t   *egress = c->egress_connections;
    const sg_histogram_t *redis = &c->time[SG_TIME_REDIS];

    for (i = 0; i < SG_OUTCOMES; i++) {
        sg_summary_count(counts, sg_outcome_names[i], c->outcomes[i]);
    }

    for (i = 0; i <= SG_BOUNDS; i++) {
        sg_summary_count(counts, "redis_calls", redis->bucket[i]);

        if (i && sg_histogram_bounds[SG_TIME_REDIS][i - 1] >= SG_REDIS_SLOW) {
            sg_summary_count(counts, "redis_slow", redis->bucket[i]);
        }
    }

    sg_summary_count(counts, "redis_us", redis->sum);
    sg_summary_count(counts, "api_unavailable",
                     c->api_decisions[SG_GATE_UNAVAILABLE]);
    sg_summary_count(counts, "fallbacks", c->fallbacks);
    sg_summary_count(counts, "internal_errors", c->internal_errors);
    sg_summary_count(counts, "bad_tokens", c->bad_tokens);
    sg_summary_count(counts, "failed_deliveries", c->failed_deliveries);
    sg_summary_count(counts, "lost_events", c->failed_events[1]);
    sg_summary_count(counts, "egress_passed", egress[SG_EGRESS_PASSED]);
    sg_summary_count(counts, "egress_busy", egress[SG_EGRESS_PROXY_BUSY]);
    sg_summary_count(counts, "egress_failed",
                     egress[SG_EGRESS_NAME_NOT_RESOLVED]
                         + egress[SG_EGRESS_TARGET_UNREACHABLE]
                         + egress[SG_EGRESS_TARGET_TIMEOUT]);

    return counts;
}


static void
sg_summary_add_server(const sg_server_status_t *server, void *servers)
{
    (void) json_object_set_new(
        servers, server->name,
        json_pack("[IIi]", (json_int_t) server->recent.tries,
                  (json_int_t) server->recent.failed, (int) server->state));
}


static void
sg_summary_add_redis(const sg_endpoint_t *server, bool up, void *servers)
{
    u_char      name[SG_NAME_SIZE], *p;
    const char *format = ngx_strchr(server->host, ':') ? "[%s]:%d" : "%s:%d";

    if (ngx_strncmp(server->host, "unix:", 5) == 0) {
        format = "%s";
    }

    p = ngx_snprintf(name, sizeof(name), format, server->host,
                     (int) server->port);
    sg_make_label(name, p - name);

    (void) json_object_setn_new(servers, (char *) name, p - name,
                                json_boolean(up));
}


static json_t *
sg_summary_spool(void)
{
    bool      up;
    sg_disk_t disk;

    if (sg_node.conf->spools == NULL) {
        return NULL;
    }

    up = sg_spool_space_fullest(sg_node.conf, &disk);

    return json_pack("{sb sI sI}", "up", up, "free", (json_int_t) disk.free,
                     "size", (json_int_t) disk.size);
}


static json_t *
sg_summary_unknown_plan(void)
{
    sg_planless_t found = sg_plan_check_result();

    if (found.count == 0) {
        return NULL;
    }

    return json_pack("{sI ss ss}", "count", (json_int_t) found.count, "id",
                     found.named[0].id, "plan", found.named[0].plan);
}


json_t *
sg_node_summary(void)
{
    json_t           *servers = json_object(), *redis = json_object();
    sg_lease_gauges_t leases = sg_metrics_leases();
    sg_counters_t     recent;
    uint64_t          time = sg_recent_counters(&recent);

    sg_servers_walk(sg_summary_add_server, servers);

    if (sg_node.redis) {
        sg_redis_walk(sg_node.redis, sg_summary_add_redis, redis);
    }

    return json_pack(
        "{so ss sI sI sf sI so so so so so* so*}", "name", sg_summary_name(),
        "version", SG_VERSION, "slots", (json_int_t) leases.slots, "queued",
        (json_int_t) leases.waiting, "memory", sg_summary_memory(&leases),
        "seconds", (json_int_t) (time + 999) / 1000, "decisions",
        sg_summary_decisions(&recent), "counts", sg_summary_counts(&recent),
        "servers", servers, "redis", redis, "spool", sg_summary_spool(),
        "unknown_plan", sg_summary_unknown_plan());
}
