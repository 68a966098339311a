#include "api/status/sg_traffic.h"

#include "api/sg_api_json.h"
#include "store/sg_node.h"
#include "store/usage/sg_detail_store.h"
#include "store/usage/sg_tally_store.h"
#include "store/usage/sg_usage_readers.h"

#include <math.h>


struct sg_traffic_s {
    uint64_t      now;
    sg_tally_t    tally;
    sg_details_t  details;
    sg_evidence_t evidence;
    uint64_t      in_use;
    uint64_t      waiting; /* for a slot */
};


ngx_int_t
sg_traffic_announce(sg_api_t *api)
{
    return sg_usage_readers_announce(
        sg_api_optional_store_call(api),
        json_pack("[o]", sg_usage_reader_json(api->workspace)));
}


ngx_int_t
sg_traffic_await_workers(sg_api_t *api)
{
    return sg_api_number(api, 0) ? sg_api_sleep(api, SG_USAGE_READER_WAIT)
                                 : NGX_OK;
}


ngx_int_t
sg_traffic_ask_tallies(sg_api_t *api)
{
    api->traffic = ngx_pcalloc(api->r->pool, sizeof(sg_traffic_t));
    if (api->traffic == NULL) {
        return NGX_ERROR;
    }

    api->traffic->now = sg_tallies_now();

    return sg_tallies_read(sg_api_store_call(api), api->workspace);
}


static json_t *
sg_traffic_minutes(sg_api_t *api)
{
    size_t     ago;
    json_t    *minutes = json_array();
    uint64_t   current = api->traffic->now / SG_MINUTE;
    sg_tally_t tally;

    for (ago = SG_MINUTES; ago--; /* void */) {
        sg_tallies_part(&api->store_call, ago, 1, &tally);

        /* clang-format off */
        (void) json_array_append_new(minutes, json_pack("{so sI sI sI sI}",
            "time", sg_api_date_json((int64_t) (current - ago) * 60),
            "total", (json_int_t) sg_tally_requests(&tally),
            "ok", (json_int_t) sg_tally_ok(&tally),
            "refused", (json_int_t) sg_tally_refused(&tally),
            "failed", (json_int_t) sg_tally_failed(&tally)));
        /* clang-format on */
    }

    return minutes;
}


ngx_int_t
sg_traffic_ask_details(sg_api_t *api)
{
    sg_traffic_t *traffic = api->traffic;

    sg_tallies_sum(&api->store_call, &traffic->tally);
    traffic->evidence = sg_tallies_evidence(&api->store_call);

    (void) json_object_set_new(api->answer, "minutes", sg_traffic_minutes(api));

    return sg_detail_store_read(sg_api_store_call(api), api->workspace,
                                traffic->now);
}


static void
sg_traffic_add_waiting(sg_traffic_t *traffic)
{
    static const sg_cause_e causes[] = {
        [SG_GAUGE_FOR_SLOT] = SG_CAUSE_QUEUED,
        [SG_GAUGE_BEHIND_BATCH] = SG_CAUSE_OWN_BATCH,
        [SG_GAUGE_FOR_TARGET] = SG_CAUSE_TARGET_BUSY,
        [SG_GAUGE_FOR_POOL] = SG_CAUSE_SERVICE_BUSY,
    };

    size_t          i;
    const uint64_t *gauge = traffic->details.gauge;

    for (i = 0; i < sg_countof(causes); i++) {
        sg_evidence_add_waiting(&traffic->evidence, causes[i], gauge[i],
                                traffic->in_use);
    }

    traffic->waiting = gauge[SG_GAUGE_FOR_SLOT] + gauge[SG_GAUGE_BEHIND_BATCH];
}


/* Rounds to three decimals.  NaN, for what is not known, becomes null. */
static json_t *
sg_figure(double value)
{
    value = round(value * 1000) / 1000;

    if (isnan(value)) {
        return json_null();
    }

    if (value == floor(value)) {
        return json_integer((json_int_t) value);
    }

    return json_real(value);
}


static json_t *
sg_traffic_figures(sg_traffic_t *traffic, int64_t limit)
{
    const uint64_t *count = traffic->tally.count;
    uint64_t        scrapes = sg_count_without(traffic->in_use,
                                               traffic->details.job_slots);
    uint64_t inputs = ngx_min(traffic->details.gauge[SG_GAUGE_INPUT_SLOTS],
                              scrapes);
    sg_sizing_input_t input = {
        .tally = &traffic->tally,
        .growth = traffic->details.growth,
        .limit = limit,
        .in_flight = scrapes - inputs,
        .input_slots = inputs,
        .waiting = traffic->waiting,
        .now = traffic->now,
    };
    sg_sizing_t s = sg_sizing(&input);

    /* clang-format off */
    return json_pack(
        "{s{so so sI sI sI sI sI sI sI sI sI sI} s{so so so so} s{so so so}}",
        "requests",
            "seconds", sg_figure(s.seconds),
            "per_second", sg_figure(s.per_second),
            "total", (json_int_t) traffic->evidence.requests,
            "ok", (json_int_t) sg_tally_ok(&traffic->tally),
            "batch_inputs", (json_int_t) count[SG_TALLY_INPUTS],
            "credits", (json_int_t) count[SG_TALLY_CREDITS],
            "scraped", (json_int_t) count[SG_TALLY_SCRAPES],
            "queued", (json_int_t) count[SG_TALLY_QUEUED],
            "gave_up", (json_int_t) count[SG_TALLY_GAVE_UP],
            "over_rate", (json_int_t) count[SG_TALLY_OVER_RATE],
            "over_concurrency", (json_int_t) count[SG_TALLY_OVER_CONCURRENCY],
            "over_credits", (json_int_t) count[SG_TALLY_OVER_CREDITS],
        "latency_ms",
            "mean", sg_figure(round(s.mean)),
            "p95", sg_figure(s.p95),
            "queue_mean", sg_figure(round(s.queue_mean)),
            "queue_p95", sg_figure(s.queue_p95),
        "sizing",
            "max_requests_per_second", sg_figure(s.max_rate),
            "slots_needed_at_p95", sg_figure(s.slots_needed),
            "peak_slots", sg_figure(s.peak_slots));
    /* clang-format on */
}


static json_t *
sg_traffic_causes(sg_api_t *api, const sg_evidence_t *evidence)
{
    json_t    *list = json_array();
    sg_cause_e causes[SG_CAUSES];
    size_t     i, n = sg_evidence_causes(evidence, causes);

    for (i = 0; i < n; i++) {
        /* clang-format off */
        (void) json_array_append_new(list, json_pack("{ss sI sb so}",
            "code", sg_cause_codes[causes[i]],
            "requests", (json_int_t) evidence->befell[causes[i]],
            "ongoing", evidence->ongoing[causes[i]],
            "sites", sg_details_sites(&api->store_call, causes[i])));
        /* clang-format on */
    }

    return list;
}


/* Adds to the evidence of the traffic what holds now. */
static sg_evidence_t
sg_traffic_evidence(const sg_traffic_t   *traffic,
                    const sg_workspace_t *workspace, bool out_of_credits)
{
    sg_evidence_t evidence = traffic->evidence;

    /* No verdict tells that a backend's jobs have the slots. */

    if (traffic->details.job_slots * 2
        > (uint64_t) workspace->limits.concurrency) {
        sg_evidence_blame_jobs(&evidence, &traffic->tally);
    }

    sg_evidence_set_state(&evidence, SG_CAUSE_SUSPENDED, workspace->suspended);
    sg_evidence_set_state(&evidence, SG_CAUSE_EXPIRED,
                          sg_workspace_has_expired(workspace));
    sg_evidence_set_state(&evidence, SG_CAUSE_OUT_OF_CREDITS, out_of_credits);

    /* Scrapes may be in flight that have not ended, and so are in no tally. */

    if (evidence.requests == 0 && traffic->in_use) {
        evidence.requests = 1;
    }

    return evidence;
}


const char *
sg_traffic_diagnose(const sg_workspace_t *workspace, sg_store_call_t *tallies,
                    sg_store_call_t *details, uint64_t in_use,
                    bool out_of_credits)
{
    sg_evidence_t evidence;
    sg_traffic_t  traffic = { .evidence = sg_tallies_evidence(tallies),
                              .in_use = in_use };

    sg_tallies_sum(tallies, &traffic.tally);
    sg_details_parse(details, &traffic.details);
    sg_traffic_add_waiting(&traffic);

    evidence = sg_traffic_evidence(&traffic, workspace, out_of_credits);

    return sg_evidence_diagnosis(&evidence);
}


static json_t *
sg_traffic_diagnosis(sg_api_t *api)
{
    sg_evidence_t evidence = sg_traffic_evidence(api->traffic, api->workspace,
                                                 api->out_of_credits);

    return json_pack("{so ss}", "causes", sg_traffic_causes(api, &evidence),
                     "diagnosis", sg_evidence_diagnosis(&evidence));
}


ngx_int_t
sg_traffic_add(sg_api_t *api)
{
    uint64_t      batches;
    json_t       *concurrency = json_object_get(api->answer, "concurrency");
    sg_traffic_t *traffic = api->traffic;

    traffic->in_use = json_integer_value(
        json_object_get(concurrency, "in_use"));

    sg_details_parse(&api->store_call, &traffic->details);
    sg_traffic_add_waiting(traffic);

    /* The gauge lags, and the slots in use do not. */

    batches = ngx_min(traffic->details.gauge[SG_GAUGE_INPUT_SLOTS]
                          + traffic->details.job_slots,
                      traffic->in_use);

    (void) json_object_update_new(concurrency,
                                  json_pack("{sI sI}", "waiting",
                                            (json_int_t) traffic->waiting,
                                            "batches", (json_int_t) batches));
    (void) json_object_update_new(
        api->answer,
        sg_traffic_figures(traffic, api->workspace->limits.concurrency));
    (void) json_object_update_new(api->answer, sg_traffic_diagnosis(api));

    return NGX_OK;
}
