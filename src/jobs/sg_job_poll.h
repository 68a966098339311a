/*
 * Reads the answer to one poll of a backend's job.  That may hold every page
 * that the job has scraped, so it is read as it comes, and none of it is kept.
 *
 * The watch's "spec" says what to look for:
 *
 *   done, values  the field, and the values, that end the job
 *   cost_field    the credits that it has used
 *   failed        FIELD:VALUE,... which say that it has no results
 *   outcome       how to count its results; see sg_job_outcome_spec()
 *
 * A runner of 0.1.0 ignores the last two, and charges what was reserved.
 */

#ifndef SG_JOB_POLL_H
#define SG_JOB_POLL_H

#include "core/inspect/sg_outcome_scan.h"
#include "core/json/sg_json_pick.h"
#include "jobs/sg_task.h"


typedef struct {
    json_t        *spec;
    sg_json_pick_t done;
    sg_json_pick_t cost;
    sg_json_pick_t failed;

    bool                counts; /* the rest is in use */
    sg_outcome_fields_t fields;
    uint8_t             charge_on[SG_STATUSES];
    sg_outcome_scan_t   results;
} sg_job_poll_t;

/* What a whole answer has said. */
typedef struct {
    bool    done;
    int64_t cost; /* negative if it does not tell */
} sg_job_news_t;


/*
 * For the gate: the "outcome" of a spec, or NULL without memory.  "elements" is
 * as for sg_outcomes_charge().
 */
json_t *sg_job_outcome_spec(const sg_outcome_fields_t *fields,
                            const uint8_t *charge_on, double elements);

/* The poll must not be moved, and the spec must outlast it. */
void sg_job_poll_init(sg_job_poll_t *poll, json_t *spec);
void sg_job_poll_read(sg_job_poll_t *poll, sg_str_t piece);

/* False if the answer was not JSON; "news" is then left as it is. */
bool sg_job_poll_end(sg_job_poll_t *poll, sg_job_news_t *news);

/* Whether it is one of the values, which have commas between them. */
bool sg_job_value_is_among(sg_str_t value, sg_str_t values);

#endif
