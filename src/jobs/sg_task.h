/*
 * A task is a piece of work for the runners, as a JSON object.  Redis keeps its
 * place in the queue; schedule.lua has those fields.  Its "spec" and
 * "secret" are the gate's, and its "state" is the runner's:
 *
 *   kind      spec                              state
 *   batch     spool dataset scrape inputs key   next offset open segments done
 *                                               records errors writing waiting
 *                                               flying stopped
 *   watch     url done values cost_field        cost
 *             slots reserved timeout socket
 *   deliver   type format compress batch_size   position files records attempts
 *             include_errors max timeout allow  failures errors
 *   remove    that of the batch that it was
 */

#ifndef SG_TASK_H
#define SG_TASK_H

#include <jansson.h>

#include "core/base/sg_str.h"


#define SG_TASK_ID_SIZE      35
#define SG_MAX_CLAIMED_TASKS 64 /* that a runner asks for */
#define SG_CANCELLED         "The job was cancelled."

/* Parses one, with the three parts that Redis keeps as text.  NULL on failure. */
json_t *sg_task_parse(sg_str_t text);

/* The same, in place of another. */
bool sg_task_take(json_t **task, sg_str_t text);

/* At a dotted path; NULL, "" or 0 if there is none. */
json_t     *sg_task_get(json_t *task, const char *path);
const char *sg_task_text(json_t *task, const char *path);
int64_t     sg_task_number(json_t *task, const char *path);

#define sg_task_is(task, path, text)                                           \
    (strcmp(sg_task_text(task, path), text) == 0)
#define sg_number_at(list, i)    json_integer_value(json_array_get(list, i))
#define sg_task_flag(task, path) json_is_true(sg_task_get(task, path))

/* One of its times as text, or null. */
json_t *sg_task_time(json_t *task, const char *name);

/* What a customer is told about a batch. */
json_t *sg_task_progress(json_t *batch);

/* A batch's records, with those of errors if the options say so. */
int64_t sg_task_records(json_t *batch, json_t *options);

/* Takes over a value, and gives it as a JSON string. */
json_t *sg_task_part(json_t *value);

/* A letter, "_", the time in 8 hexadecimal digits and 24 random ones. */
bool sg_task_id(char letter, int64_t now, char id[SG_TASK_ID_SIZE]);

/* When it was made, or -1 if this is no such id. */
int64_t sg_task_id_time(sg_str_t id);

/* Whether it can be a backend's id of a job, and stand in a URL as it is. */
bool sg_job_name_valid(sg_str_t name);

/* A number for one input of a batch, in which the batch's stands above the index. */
#define SG_ITEM_INDEX_BITS 16
uint64_t sg_task_item(const char *id, uint64_t index);

#endif
