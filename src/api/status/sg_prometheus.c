#include "api/status/sg_prometheus.h"

#include "api/sg_reply.h"
#include "core/base/sg_version.h"
#include "gate/response/sg_answer.h"
#include "store/sg_counters.h"
#include "store/sg_node.h"
#include "store/status/sg_metrics.h"
#include "store/status/sg_servers.h"


#define SG_METRICS_SIZE 32768

/* What the samples of one server add to that, at most. */
#define SG_SERVER_METRICS_SIZE                                                 \
    ((size_t) SG_TRY_CLASSES * (SG_SERVER_NAME_MAX + 96))


void
sg_metric_head(ngx_buf_t *b, const char *name, const char *type,
               const char *help)
{
    sg_append(b, "# HELP scrapegate_%s %s\n# TYPE scrapegate_%s %s\n", name,
              help, name, type);
}


void
sg_metric(ngx_buf_t *b, const char *name, uint64_t value, const char *help)
{
    sg_metric_head(b, name, ngx_strstr(name, "_total") ? "counter" : "gauge",
                   help);
    sg_append(b, "scrapegate_%s %uL\n", name, value);
}


static void
sg_metric_times(ngx_buf_t *b, const char *name, const sg_counters_t *counters,
                sg_time_e which, const char *help)
{
    size_t                i;
    uint64_t              count = 0;
    char                  bound[32];
    const sg_histogram_t *times = &counters->time[which];

    sg_metric_head(b, name, "histogram", help);

    for (i = 0; i <= SG_BOUNDS; i++) {
        count += times->bucket[i];

        (void) snprintf(bound, sizeof(bound), i < SG_BOUNDS ? "%g" : "+Inf",
                        (double) sg_histogram_bounds[which][i % SG_BOUNDS]
                            / 1e6);
        sg_append(b, "scrapegate_%s_bucket{le=\"%s\"} %uL\n", name, bound,
                  count);
    }

    sg_append(b, "scrapegate_%s_sum %.6f\nscrapegate_%s_count %uL\n", name,
              (double) times->sum / 1e6, name, count);
}


static void
sg_metric_decisions(ngx_buf_t *b, sg_counters_t *counters)
{
    size_t code;

    /* Clients see one code for both of these. */
    counters->decisions[SG_TARGET_RESPONSE_TOO_LARGE] +=
        counters->decisions[SG_DOMAIN_PAUSED];

    sg_metric_head(b, "decisions_total", "counter",
                   "Requests that have ended, by $scrapegate_status.");

    for (code = SG_PASSED; code < SG_DOMAIN_PAUSED; code++) {
        sg_append(b, "scrapegate_decisions_total{code=\"%s\"} %uA\n",
                  sg_refusals[code].code, counters->decisions[code]);
    }
}


static void
sg_metric_outcomes(ngx_buf_t *b, const sg_counters_t *counters)
{
    size_t i;

    sg_metric_head(b, "outcomes_total", "counter",
                   "What the targets of scrapes have answered.");

    for (i = 0; i < SG_OUTCOMES; i++) {
        sg_append(b, "scrapegate_outcomes_total{outcome=\"%s\"} %uA\n",
                  sg_outcome_names[i], counters->outcomes[i]);
    }
}


static void
sg_metric_egress(ngx_buf_t *b, const sg_counters_t *counters)
{
    sg_egress_code_e code;

    sg_metric_head(b, "egress_bytes_total", "counter",
                   "Bytes that the egress proxy has passed on.");
    sg_append(b,
              "scrapegate_egress_bytes_total{direction=\"download\"} %uA\n"
              "scrapegate_egress_bytes_total{direction=\"upload\"} %uA\n",
              counters->egress_bytes[SG_DOWNLOAD],
              counters->egress_bytes[SG_UPLOAD]);

    sg_metric_head(b, "egress_connections_total", "counter",
                   "Connections to the egress proxy that have ended, "
                   "by $scrapegate_egress_status.");

    for (code = SG_EGRESS_PASSED; code < SG_EGRESS_CODES; code++) {
        sg_append(b, "scrapegate_egress_connections_total{status=\"%s\"} %uA\n",
                  sg_egress_refusal(code)->code,
                  counters->egress_connections[code]);
    }
}


static void
sg_metric_servers(ngx_buf_t *b, ngx_array_t *servers)
{
    static const char *classes[SG_TRY_CLASSES] = {
        "1xx", "2xx", "3xx", "4xx", "5xx", "error", "timeout", "abandoned"
    };

    size_t             i, k;
    sg_server_entry_t *server = servers->elts;

    sg_metric_head(b, "backend_tries_total", "counter",
                   "Tries of each backend server, by how they ended.");

    for (i = 0; i < servers->nelts; i++) {
        sg_make_label(server[i].name, server[i].len);

        for (k = 0; k < SG_TRY_CLASSES; k++) {
            sg_append(b,
                      "scrapegate_backend_tries_total"
                      "{server=\"%*s\",class=\"%s\"} %uz\n",
                      server[i].len, server[i].name, classes[k],
                      (size_t) server[i].tries[k]);
        }
    }
}


static void
sg_metric_memory(ngx_buf_t *b, const sg_metrics_t *metrics)
{
    const sg_memory_part_t *part;

    sg_metric_head(b, "memory_used_ratio", "gauge",
                   "How full each part of the shared memory is.");

    for (part = metrics->part; part < metrics->part + sg_countof(metrics->part);
         part++)
    {
        sg_append(b, "scrapegate_memory_used_ratio{part=\"%s\"} %.6f\n",
                  part->name, (double) part->used / (double) part->size);
    }
}


static void
sg_metric_redis(ngx_buf_t *b, const sg_counters_t *c)
{
    sg_metric(b, "redis_up", sg_node_redis_is_up(),
              "Whether every server of Redis answers.");
    sg_metric_times(b, "redis_seconds", c, SG_TIME_REDIS,
                    "Time that decisions took in Redis and on the way.");
    sg_metric(b, "redis_fallbacks_total", c->fallbacks,
              "Decisions left to scrapegate_redis_failure.");
    sg_metric(b, "redis_lookups_total", c->lookups,
              "Lookups of keys and workspaces that were not cached.");
}


static void
sg_metric_events(ngx_buf_t *b, const sg_counters_t *c)
{
    sg_metric(b, "events_total", c->events,
              "Events that were queued, once for each receiver.");
    sg_metric(b, "dropped_events_total", c->dropped_events,
              "Events that were dropped because their queue was full.");
    sg_metric_head(b, "failed_events_total", "counter",
                   "Events that were given up, by whose receiver it was.");
    sg_append(b,
              "scrapegate_failed_events_total{receiver=\"workspace\"} %uA\n"
              "scrapegate_failed_events_total{receiver=\"operator\"} %uA\n",
              c->failed_events[0], c->failed_events[1]);
}


ngx_int_t
sg_status_metrics_begin(sg_api_t *api)
{
    ngx_buf_t     *b;
    sg_metrics_t   metrics;
    sg_counters_t *c = &metrics.counters;
    ngx_array_t   *servers = sg_servers_read(api->r->pool);

    if (servers == NULL) {
        return NGX_ERROR;
    }

    b = api->text = ngx_create_temp_buf(
        api->r->pool,
        SG_METRICS_SIZE + servers->nelts * SG_SERVER_METRICS_SIZE);
    if (b == NULL) {
        return NGX_ERROR;
    }

    sg_metrics_read(&metrics);

    sg_metric_head(b, "build_info", "gauge",
                   "Always 1; the label has the module's version.");
    sg_append(b, "scrapegate_build_info{version=\"%s\"} 1\n", SG_VERSION);

    sg_metric_decisions(b, c);
    sg_metric_outcomes(b, c);
    sg_metric_servers(b, servers);
    sg_metric_egress(b, c);
    sg_metric(b, "slots_in_use", metrics.leases.slots,
              "Slots of workspaces that this node holds.");
    sg_metric(b, "queued_requests", metrics.leases.waiting,
              "Requests that wait for a slot on this node.");
    sg_metric_times(b, "queue_seconds", c, SG_TIME_QUEUE,
                    "Time that scrapes waited for a slot.");
    sg_metric_times(b, "backend_seconds", c, SG_TIME_BACKEND,
                    "Time from a scrape's admission to the backend's end.");
    sg_metric(b, "cuts_total", c->cuts, "Answers that were over the cap.");
    sg_metric(b, "credits_charged_total", c->credits,
              "Credits that this node has charged.");
    sg_metric(b, "admin_changes_total", c->changes,
              "Changes made through the admin API.");
    sg_metric(b, "refused_tokens_total", c->bad_tokens,
              "Admin and metrics requests without the right token.");
    sg_metric(b, "memory_bytes", api->conf->memory,
              "The size of the shared memory.");
    sg_metric_memory(b, &metrics);

    if (api->conf->redis) {
        sg_metric_redis(b, c);
    }

    if (api->conf->jobs || api->conf->events.possible) {
        sg_metric_events(b, c);
    }

    if (api->conf->batches) {
        sg_metric(b, "failed_deliveries_total", c->failed_deliveries,
                  "Deliveries that were given up.");
    }

    return NGX_OK;
}


ngx_int_t
sg_status_metrics_answer(sg_api_t *api)
{
    return sg_api_reply(api, NGX_HTTP_OK, NULL);
}
