/*
 * A task is a piece of work for the runners, as a JSON object.  The fields for
 * its place in the queue and its task lease ("turn") are described in
 * schedule.lua.  The gate writes its "spec" and "secret", and the runner its
 * "state":
 *
 *   kind      spec                              state
 *   batch     spool dataset scrape inputs key   next offset open segments done
 *             include_errors limit_per_input    records errors writing waiting
 *             fields input_bytes run ends       waits_for flying stopped cost
 *                                               costed unpaid deferred wants
 *                                               rests_until
 *   watch     url done values cost_field        cost missing_since done_since
 *             slots reserved timeout socket
 *             grace unstarted server upstream
 *             shared unlisted billing_day
 *             ceilings entry
 *   deliver   type format compress batch_size   position files records attempts
 *             include_errors max timeout allow  failures errors total wake_at
 *             spool skipped run                 missing_since
 *   event     version event timeout; and        files attempts failures errors
 *             from the claim, allow
 *   remove    that of the batch to remove
 */

#ifndef SG_TASK_H
#define SG_TASK_H

#include <jansson.h>

#include "core/base/sg_str.h"


#define SG_TASK_ID_SIZE      35
#define SG_MAX_CLAIMED_TASKS 64 /* in one request of a runner */

/* The most indexes that a runner lists in "unpaid", and that a gate refunds. */
#define SG_MAX_UNPAID 1024

/* The "workspace" of the operator's events. */
#define SG_OPERATOR_WORKSPACE "~events"
#define SG_CANCELLED          "The job was cancelled."

/*
 * Parses a task, including "spec", "state" and "secret", which Redis keeps as
 * JSON strings.  Returns NULL on failure.
 */
json_t *sg_task_parse(sg_str_t text);

/* Releases *task, and parses the text into it. */
bool sg_task_replace(json_t **task, sg_str_t text);

/*
 * Each returns the value at a dotted path, or NULL, "" or 0 if there is none.
 */
json_t     *sg_task_get(json_t *task, const char *path);
const char *sg_task_text(json_t *task, const char *path);
int64_t     sg_task_number(json_t *task, const char *path);

#define sg_task_is(task, path, text)                                           \
    (strcmp(sg_task_text(task, path), text) == 0)
#define sg_number_at(list, i)    json_integer_value(json_array_get(list, i))
#define sg_task_flag(task, path) json_is_true(sg_task_get(task, path))

/* Returns the task's time of that name as RFC 3339 text, or JSON null. */
json_t *sg_task_time(json_t *task, const char *name);

/* The credits that a batch's records have cost, or JSON null if not known. */
json_t *sg_task_cost(json_t *batch);

/* What a customer is told about a batch. */
json_t *sg_task_progress(json_t *batch);

/*
 * Returns the number of a batch's records, plus its errors if the options have
 * "include_errors".
 */
int64_t sg_task_records(json_t *batch, json_t *options);

/*
 * Returns a copy of a batch's task for its next run, in which it scrapes with
 * the key of that digest and id.  "spec.ends" has the counts at the ends of its
 * latest runs.  NULL without memory.
 */
json_t *sg_task_resumed(json_t *batch, const char *key, sg_str_t key_id);

/*
 * Returns how the batch's run ended for a delivery with that spec, in a form
 * that sg_task_records() takes; or NULL if it has not ended.
 */
json_t *sg_task_end_of_run(json_t *batch, json_t *delivery_spec);

/*
 * Serializes a value into a JSON string, as Redis keeps a part of a task, and
 * releases the value.
 */
json_t *sg_task_serialize(json_t *value);

/*
 * Makes an id: the letter, "_", the time in 8 hexadecimal digits, and 24 random
 * ones.
 */
bool sg_task_id(char letter, int64_t now, char id[SG_TASK_ID_SIZE]);

/*
 * Returns the time in a task's id, in seconds, or -1 if the text is no such id.
 */
int64_t sg_task_id_time(sg_str_t id);

/*
 * Whether the text is acceptable as a backend's id of a job.  It then needs no
 * escaping in a URL.
 */
bool sg_job_name_valid(sg_str_t name);

/*
 * Returns a nonzero number that identifies one input of a batch.  Its low bits
 * are the input's index, and the rest come from the batch's id.
 */
#define SG_INPUT_INDEX_BITS 16
uint64_t sg_task_input_id(const char *id, uint64_t index);

#endif
