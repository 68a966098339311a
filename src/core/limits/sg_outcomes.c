#include "core/limits/sg_outcomes.h"

#include <math.h>


const char *const sg_outcome_names[SG_OUTCOMES] = { "ok", "blocked", "failed" };


bool
sg_status_is_charged(const uint8_t *charge_on, unsigned status)
{
    /* A WebSocket counts as a 200, unless "scrapegate_charge_on" names 101. */

    if (status == 101 && !(charge_on && charge_on[status])) {
        status = 200;
    }

    if (charge_on) {
        return status < SG_STATUSES && charge_on[status];
    }

    return (status >= 200 && status < 400) || status == 404 || status == 410;
}


bool
sg_outcome_backend_failed(const sg_outcome_terms_t *terms)
{
    return terms->backend_status >= 400
           && !sg_status_is_charged(terms->charge_on, terms->backend_status);
}


static sg_outcome_e
sg_outcome_judge(const sg_outcome_terms_t *terms, sg_statement_t statement)
{
    unsigned status = statement.status ? statement.status
                                       : terms->backend_status;

    if (sg_status_is_charged(terms->charge_on, status) && !statement.failed
        && !sg_outcome_backend_failed(terms))
    {
        return SG_OUTCOME_OK;
    }

    return sg_status_blocks(status) ? SG_OUTCOME_BLOCKED : SG_OUTCOME_FAILED;
}


void
sg_outcomes_add(sg_outcomes_t *outcomes, const sg_outcome_terms_t *terms,
                sg_statement_t statement, uint32_t n)
{
    sg_outcome_e outcome = sg_outcome_judge(terms, statement);
    uint16_t    *lowest = &outcomes->status[outcome];

    outcomes->count[outcome] += n;

    if (statement.status == 0) {
        return;
    }

    outcomes->stated += n;

    if (*lowest == 0 || statement.status < *lowest) {
        *lowest = statement.status;
    }

    if (sg_status_throttles(statement.status)) {
        outcomes->throttled += n;

        if (statement.retry_after > outcomes->retry_after) {
            outcomes->retry_after = statement.retry_after;
        }
    }
}


void
sg_outcomes_fail(sg_outcomes_t *outcomes)
{
    outcomes->count[SG_OUTCOME_FAILED] += outcomes->count[SG_OUTCOME_OK];
    outcomes->count[SG_OUTCOME_OK] = 0;

    if (sg_outcomes_overall(outcomes) == SG_OUTCOMES) {
        outcomes->count[SG_OUTCOME_FAILED] = 1;
    }
}


sg_outcome_e
sg_outcomes_overall(const sg_outcomes_t *outcomes)
{
    sg_outcome_e outcome = SG_OUTCOME_OK;

    while (outcome < SG_OUTCOMES && outcomes->count[outcome] == 0) {
        outcome++;
    }

    return outcome;
}


int64_t
sg_outcomes_charge(const sg_outcomes_t *outcomes, int64_t price,
                   double elements)
{
    double counted = outcomes->count[SG_OUTCOME_OK];

    if (counted == 0) {
        return 0;
    }

    /* Only what is known not to count is free, or a hang-up would pay. */

    if (outcomes->partial) {
        counted = fmax(counted, elements - outcomes->count[SG_OUTCOME_BLOCKED]
                                    - outcomes->count[SG_OUTCOME_FAILED]);
    }

    if (!outcomes->of_elements || counted >= elements) {
        return price;
    }

    return (int64_t) ceil((double) price / elements * counted);
}
