#include "api/status/sg_problems.h"

#include "store/sg_node.h"


#define SG_PROBLEM_SIZE 1024

/* A share of fewer requests than this is no problem. */
#define SG_FEW_REQUESTS 5

/* One stall delays every decision that is waiting, so this takes more. */
#define SG_FEW_SLOW_CALLS 20

/* Why batches wait that is no trouble of the operator's. */
#define SG_OWN_WAITS                                                           \
    "STORAGE_EXCEEDED CREDITS_EXHAUSTED CONCURRENCY_LIMIT_EXCEEDED TARGET_BUSY"


typedef enum {
    SG_CRITICAL,
    SG_WARNING,
    SG_NOTE, /* it leaves the status "ok" */
    SG_SEVERITIES
} sg_severity_e;

typedef struct {
    const sg_node_totals_t *totals;
    json_t                 *list[SG_SEVERITIES];
    bool                    down; /* hardly any scrape can succeed */
    bool                    out_of_memory;
} sg_problems_t;


#define sg_decided(p, code) sg_json_count((p)->totals->decisions, code)
#define sg_counted(p, name) sg_json_count((p)->totals->counts, name)


/* The format is ngx_sprintf()'s, where a json_int_t is "%L". */
static void
sg_problem(sg_problems_t *p, sg_severity_e severity, const char *code,
           const char *subject, const char *format, ...)
{
    static const char *names[] = { "critical", "warning", "note" };

    u_char  text[SG_PROBLEM_SIZE], *end;
    json_t *problem;
    va_list args;

    va_start(args, format);
    end = ngx_vslprintf(text, text + sizeof(text), format, args);
    va_end(args);

    problem = json_pack("{ss ss ss? so}", "code", code, "severity",
                        names[severity], "subject", subject, "message",
                        json_stringn((char *) text, end - text));

    p->out_of_memory |= json_array_append_new(p->list[severity], problem) != 0;
}


static void
sg_problems_of_server(sg_problems_t *p, const char *name, json_t *row)
{
    json_int_t tries = sg_totals_server_tries(row);
    json_int_t failed = sg_totals_server_failed(row);

    if (sg_totals_server_state(row) == SG_SERVER_SUSPECT) {
        sg_problem(
            p, SG_WARNING, "server_suspect", name,
            "%L of the last %L tries of %s failed, but one dead site or "
            "one customer's sites may explain that. Scrape a site that "
            "you know to work. If that fails too, read the server's log.",
            failed, tries, name);

    } else if (ngx_strchr(name, ':') == NULL && ngx_strcmp(name, "other")) {
        sg_problem(p, SG_CRITICAL, "no_live_server", name,
                   "%L requests found no live server in the upstream %s: nginx "
                   "has taken them all out. Start or mend its servers.",
                   failed, name);

    } else {
        sg_problem(p, SG_WARNING, "server_failing", name,
                   "%L of the last %L tries of %s failed. Check that it runs "
                   "and read its log, or take it out of the upstream.",
                   failed, tries, name);
    }
}


static void
sg_problems_of_servers(sg_problems_t *p, json_t *shown)
{
    size_t      i, down = 0, serving = 0;
    json_t     *server, *row;
    const char *name;

    json_array_foreach(shown, i, server)
    {
        name = json_string_value(json_object_get(server, "server"));
        row = json_object_get(p->totals->servers, name);

        if (sg_totals_server_state(row) != SG_SERVER_WELL) {
            sg_problems_of_server(p, name, row);
        }

        if (sg_totals_server_state(row) == SG_SERVER_DOWN) {
            down++;

        } else if (sg_totals_server_tries(row) > sg_totals_server_failed(row)) {
            serving++;
        }
    }

    p->down |= down && !serving;
}


static void
sg_problems_of_refusals(sg_problems_t *p)
{
    json_int_t passed = sg_decided(p, "PASSED");
    json_int_t unavailable = sg_decided(p, "GATE_UNAVAILABLE");
    json_int_t busy = sg_decided(p, "CAPACITY_EXCEEDED");
    json_int_t unanswered = sg_decided(p, "UPSTREAM_UNAVAILABLE")
                            + sg_decided(p, "UPSTREAM_TIMEOUT");

    p->down |= unavailable >= SG_FEW_REQUESTS && passed == 0;

    unavailable += sg_counted(p, "api_unavailable");

    if (unavailable) {
        sg_problem(p, SG_CRITICAL, "gate_unavailable", NULL,
                   "The gate refused %L requests with 503 because it could not "
                   "check them. Look for a problem with Redis, memory, runners "
                   "or plans here, and else in nginx's error log.",
                   unavailable);
    }

    if (unanswered >= SG_FEW_REQUESTS && unanswered * 20 > passed + unanswered)
    {
        sg_problem(p, SG_WARNING, "backend_failing", NULL,
                   "%L of %L admitted requests got no answer from the backend. "
                   "If no server is failing, look in the ledger for a slow "
                   "site or a short deadline, and in nginx's error log.",
                   unanswered, passed + unanswered);
    }

    if (busy) {
        sg_problem(p, SG_WARNING, "capacity_reached", NULL,
                   "A full pool refused %L requests of customers who were "
                   "within their plans. Add backend servers and raise "
                   "scrapegate_capacity, or give it a longer wait=.",
                   busy);
    }
}


static void
sg_problems_of_redis(sg_problems_t *p, json_t *redis)
{
    static const char *effects[] = {
        [SG_FAILURE_LOCAL] = "each node counts limits by itself",
        [SG_FAILURE_DENY] = "scrapes that need it are refused",
        [SG_FAILURE_ALLOW] = "scrapes that need it pass without limits",
    };

    size_t     i, away = 0;
    json_t    *server, *servers = json_object_get(redis, "servers");
    json_int_t slow = sg_counted(p, "redis_slow");

    json_array_foreach(servers, i, server)
    {
        const char *at = json_string_value(json_object_get(server, "address"));

        if (json_is_false(json_object_get(server, "up"))) {
            away++;
            sg_problem(p, SG_CRITICAL, "redis_down", at,
                       "Redis at %s does not answer, so %s. Check that it runs "
                       "and can be reached; nginx's error log has the cause.",
                       at, effects[sg_node.conf->failure]);
        }
    }

    p->down |= p->totals->lacks_others && away && away == i
               && sg_node.conf->failure == SG_FAILURE_DENY;

    if (p->totals->lacks_others) {
        sg_problem(p, SG_WARNING, "this_node_only", NULL,
                   "Redis has not given the figures of the other nodes, so "
                   "these are of one node only. If Redis is up, nginx's error "
                   "log says what it has refused.");
    }

    if (!away && sg_counted(p, "fallbacks")) {
        sg_problem(p, SG_WARNING, "redis_unsteady", NULL,
                   "%L requests were decided without Redis. If this goes on, "
                   "read nginx's error log, and check Redis's load and the "
                   "timeout= of scrapegate_redis.",
                   sg_counted(p, "fallbacks"));
    }

    if (slow >= SG_FEW_SLOW_CALLS && slow * 100 > sg_counted(p, "redis_calls"))
    {
        sg_problem(p, SG_WARNING, "redis_slow", NULL,
                   "%L of %L decisions waited more than 50 ms for Redis. Check "
                   "its CPU, its SLOWLOG and the network to it.",
                   slow, sg_counted(p, "redis_calls"));
    }
}


static void
sg_problems_of_spool(sg_problems_t *p, const char *node, json_t *spool)
{
    json_int_t size = sg_json_count(spool, "size");
    double     share = (double) sg_json_count(spool, "free") / (double) size;

    if (spool && !json_is_true(json_object_get(spool, "up"))) {
        sg_problem(p, SG_CRITICAL, "spool_away", node,
                   "%s cannot reach its spool. Check the mount on that node, "
                   "and whether nginx's thread pool is busy.",
                   node);
    }

    /* Nodes share the spool, so it is named once. */

    if (spool == p->totals->spool && size > 0 && share < 0.15) {
        sg_problem(p, SG_WARNING, "spool_nearly_full", NULL,
                   "Only %d%% of the spool is free. Enlarge the disk, or "
                   "shorten retention=, which applies to new jobs.",
                   (int) (share * 100));
    }
}


static void
sg_problems_of_egress(sg_problems_t *p, const char *node, json_t *counts)
{
    json_int_t failed = sg_json_count(counts, "egress_failed");

    if (sg_json_count(counts, "egress_busy")) {
        sg_problem(p, SG_WARNING, "egress_full", node,
                   "The egress proxy of %s is short of connections. Raise "
                   "worker_connections.",
                   node);
    }

    if (failed >= SG_FEW_REQUESTS
        && failed > sg_json_count(counts, "egress_passed"))
    {
        sg_problem(p, SG_WARNING, "egress_failing", node,
                   "The egress proxy of %s fails to reach most of its targets. "
                   "Check the resolver of the stream block, and the node's way "
                   "out.",
                   node);
    }
}


static void
sg_problems_of_node(sg_problems_t *p, const char *name)
{
    json_t    *node = json_object_get(p->totals->nodes, name);
    double     memory = json_number_value(json_object_get(node, "memory"));
    json_t    *counts = json_object_get(node, "counts");
    json_int_t errors = sg_json_count(counts, "internal_errors");

    if (sg_node_is_silent(node)) {
        sg_problem(p, SG_WARNING, "node_silent", name,
                   "%s has stopped reporting. Check that its nginx runs and "
                   "reaches Redis. If you have removed it, it is forgotten "
                   "after five minutes.",
                   name);
        return;
    }

    if (memory > 0.7) {
        sg_problem(p, SG_WARNING, "memory_nearly_full", name,
                   "The shared memory of %s is %d%% full, and from about 80%% "
                   "on it refuses requests. Raise scrapegate_memory.",
                   name, (int) (memory * 100));
    }

    if (errors) {
        sg_problem(
            p, SG_CRITICAL, "internal_errors", name,
            "Requests that nginx itself answered with 500 on %s: %L. Its "
            "error log has the cause, such as a full disk or too few "
            "worker_connections.",
            name, errors);
    }

    sg_problems_of_spool(p, name, json_object_get(node, "spool"));
    sg_problems_of_egress(p, name, counts);
}


static void
sg_problems_of_jobs(sg_problems_t *p, json_t *jobs)
{
    json_t     *count, *runners = json_object_get(jobs, "runners");
    json_t     *failure = json_object_get(jobs, "claims_failure");
    json_t     *age = json_object_get(jobs, "backlog_age_seconds");
    const char *code;

    if (json_is_integer(runners) && json_integer_value(runners) == 0) {
        sg_problem(p, SG_CRITICAL, "no_runner", NULL,
                   "No runner is alive, so new jobs are refused and stored "
                   "ones wait. Start \"scrapegate runner\". If one runs, its "
                   "log says why it cannot reach the admin API.");
    }

    if (failure) {
        sg_problem(p, SG_CRITICAL, "claims_failing", NULL,
                   "%*s. If Redis refuses a command, give its user that "
                   "permission; jobs then go on by themselves.",
                   ngx_min(json_string_length(failure), SG_PROBLEM_SIZE / 2),
                   json_string_value(failure));
    }

    if (json_number_value(age) > 60) {
        sg_problem(p, SG_WARNING, "backlog_old", NULL,
                   "A task has been waiting for a runner for %.0f s. Add a "
                   "runner. If they are idle, look for errors in their logs.",
                   json_number_value(age));
    }

    json_object_foreach(json_object_get(jobs, "waiting"), code, count)
    {
        if (!sg_str_among(sg_cstr(code), SG_OWN_WAITS)) {
            sg_problem(p, SG_WARNING, "jobs_waiting", code,
                       "Batches that cannot go on because of %s: %L. Mend what "
                       "that names, and they go on by themselves.",
                       code, json_integer_value(count));
        }
    }
}


static void
sg_problems_of_counts(sg_problems_t *p)
{
    if (sg_counted(p, "lost_events")) {
        sg_problem(p, SG_CRITICAL, "events_lost", NULL,
                   "Events for scrapegate_events that were given up: %L. Mend "
                   "the receiver. nginx's error log names each event.",
                   sg_counted(p, "lost_events"));
    }

    if (sg_counted(p, "failed_deliveries") > 10) {
        sg_problem(p, SG_WARNING, "deliveries_failing", NULL,
                   "%L deliveries were given up. The runners' logs name each "
                   "with its cause; check their DNS and their way out.",
                   sg_counted(p, "failed_deliveries"));
    }

    if (sg_counted(p, "bad_tokens") > 20) {
        sg_problem(p, SG_WARNING, "tokens_guessed", NULL,
                   "%L admin or metrics requests came without the right token. "
                   "Find their address in the access log, and mend that client "
                   "or keep it out.",
                   sg_counted(p, "bad_tokens"));
    }
}


static void
sg_problems_of_plans(sg_problems_t *p)
{
    json_t     *found = p->totals->unknown_plan;
    const char *id = json_string_value(json_object_get(found, "id"));
    const char *plan = json_string_value(json_object_get(found, "plan"));

    if (id && plan) {
        sg_problem(p, SG_CRITICAL, "unknown_plan", id,
                   "Workspaces whose plan or next plan the accounts file "
                   "lacks: %L, such as \"%s\" with \"%s\". Without their plan "
                   "they get 503. Put it back, or give them another.",
                   sg_json_count(found, "count"), id, plan);
    }
}


static void
sg_problems_find(sg_problems_t *p, json_t *answer)
{
    size_t  i;
    json_t *node;

    if (sg_node.redis) {
        sg_problems_of_redis(p, json_object_get(answer, "redis"));

    } else {
        sg_problem(p, SG_NOTE, "this_node_only", NULL,
                   "There is no Redis, so these figures are of one node. If "
                   "you run several, give them all one scrapegate_redis.");
    }

    sg_problems_of_servers(p, json_object_get(answer, "servers"));
    sg_problems_of_jobs(p, json_object_get(answer, "jobs"));
    sg_problems_of_plans(p);

    json_array_foreach(json_object_get(answer, "nodes"), i, node)
    {
        sg_problems_of_node(p,
                            json_string_value(json_object_get(node, "name")));
    }

    sg_problems_of_refusals(p);
    sg_problems_of_counts(p);
}


bool
sg_problems_show(const sg_node_totals_t *totals, json_t *answer)
{
    const char   *status = "ok";
    sg_problems_t p = { .totals = totals,
                        .list = { json_array(), json_array(), json_array() } };
    json_t       *all = p.list[SG_CRITICAL];

    sg_problems_find(&p, answer);

    p.out_of_memory |= json_array_extend(all, p.list[SG_WARNING]) != 0;

    if (json_array_size(all)) {
        status = p.down ? "down" : "degraded";
    }

    p.out_of_memory |= json_array_extend(all, p.list[SG_NOTE]) != 0;

    json_decref(p.list[SG_WARNING]);
    json_decref(p.list[SG_NOTE]);

    return json_object_set_new(answer, "problems", all) == 0
           && json_object_set_new(answer, "status", json_string(status)) == 0
           && !p.out_of_memory;
}
