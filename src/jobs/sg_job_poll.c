#include "jobs/sg_job_poll.h"

#include <math.h>

#include "core/accounts/sg_accounts.h"


/* A runner does not count by a spec whose version it does not know. */
#define SG_OUTCOME_SPEC_VERSION 1

#define sg_spec_text(spec, path) sg_cstr(sg_task_text(spec, path))


/* The members of "outcome" that have the fields.  No job waits for a target. */
static const char *const sg_outcome_members[] = {
    [SG_FIELD_STATUS] = "status",
    [SG_FIELD_SECOND_STATUS] = "second_status",
    [SG_FIELD_OK] = "ok",
};


json_t *
sg_job_outcome_spec(const sg_outcome_fields_t *fields, const uint8_t *charge_on,
                    double elements)
{
    int      rc = 0;
    unsigned i;
    sg_str_t text;
    json_t  *charged = json_array();
    json_t  *spec = json_pack("{si sf so}", "version", SG_OUTCOME_SPEC_VERSION,
                              "elements", elements, "charge_on", charged);

    if (spec == NULL) {
        return NULL;
    }

    for (i = 0; i < sg_countof(sg_outcome_members); i++) {
        text = fields->field[i].text;

        if (text.len) {
            rc |= json_object_set_new(
                spec, sg_outcome_members[i],
                json_stringn((const char *) text.data, text.len));
        }
    }

    /* An empty list stands for the default. */

    for (i = 0; charge_on && i < SG_STATUSES; i++) {
        if (charge_on[i]) {
            rc |= json_array_append_new(charged, json_integer(i));
        }
    }

    if (rc != 0) {
        json_decref(spec);
        return NULL;
    }

    return spec;
}


static bool
sg_job_poll_init_results(sg_job_poll_t *poll, json_t *outcome)
{
    size_t   i;
    json_t  *status;
    sg_str_t text;

    sg_outcome_options_t options = {
        .fields = &poll->fields,
        .terms.backend_status = 200,
        .elements = json_number_value(sg_task_get(outcome, "elements")),
    };

    if (sg_task_number(outcome, "version") != SG_OUTCOME_SPEC_VERSION) {
        return false;
    }

    for (i = 0; i < sg_countof(sg_outcome_members); i++) {
        text = sg_spec_text(outcome, sg_outcome_members[i]);

        if (text.len && !sg_field_parse(text, &poll->fields.field[i])) {
            return false;
        }
    }

    if (sg_outcome_fields_check(&poll->fields) != NULL) {
        return false;
    }

    json_array_foreach(sg_task_get(outcome, "charge_on"), i, status)
    {
        if ((uint64_t) json_integer_value(status) < SG_STATUSES) {
            poll->charge_on[json_integer_value(status)] = 1;
            options.terms.charge_on = poll->charge_on;
        }
    }

    sg_outcome_scan_init(&poll->results, &options);

    return true;
}


void
sg_job_poll_init(sg_job_poll_t *poll, json_t *spec)
{
    sg_str_t failed = sg_spec_text(spec, "failed");

    memset(poll, 0, sizeof(sg_job_poll_t));

    poll->spec = spec;
    poll->counts = sg_job_poll_init_results(poll, sg_task_get(spec, "outcome"));

    sg_json_pick_init(&poll->done, sg_spec_text(spec, "done"));
    sg_json_pick_init(&poll->cost, sg_spec_text(spec, "cost_field"));
    sg_json_pick_init(&poll->failed, sg_str_cut(&failed, ':'));
}


void
sg_job_poll_read(sg_job_poll_t *poll, sg_str_t piece)
{
    sg_json_pick(&poll->done, piece);
    sg_json_pick(&poll->cost, piece);
    sg_json_pick(&poll->failed, piece);

    if (poll->counts) {
        sg_outcome_scan(&poll->results, piece);
    }
}


bool
sg_job_value_is_among(sg_str_t value, sg_str_t values)
{
    while (value.len && values.len) {
        if (sg_str_eq(sg_str_cut(&values, ','), value)) {
            return true;
        }
    }

    return false;
}


/* The backend's own figure comes before a count of the results. */
static int64_t
sg_job_poll_cost(sg_job_poll_t *poll, bool done)
{
    double        cost;
    sg_outcomes_t outcomes;
    sg_value_t    stated = { SG_NUMBER, sg_json_picked(&poll->cost), false };
    sg_str_t      failed = sg_spec_text(poll->spec, "failed");

    (void) sg_str_cut(&failed, ':');

    if (done && sg_job_value_is_among(sg_json_picked(&poll->failed), failed)) {
        return 0;
    }

    if (sg_value_number(&stated, &cost) && cost >= 0) {
        return (int64_t) fmin(ceil(cost), (double) SG_MAX_BALANCE);
    }

    if (!done || !poll->counts) {
        return -1;
    }

    outcomes = sg_outcome_scan_end(&poll->results, true);

    return sg_outcomes_charge(&outcomes, sg_task_number(poll->spec, "reserved"),
                              poll->results.options.elements);
}


bool
sg_job_poll_end(sg_job_poll_t *poll, sg_job_news_t *news)
{
    if (!sg_json_pick_end(&poll->done) || !sg_json_pick_end(&poll->cost)
        || !sg_json_pick_end(&poll->failed))
    {
        return false;
    }

    news->done = sg_job_value_is_among(sg_json_picked(&poll->done),
                                       sg_spec_text(poll->spec, "values"));
    news->cost = sg_job_poll_cost(poll, news->done);

    return true;
}
