#include "runner/batch/sg_progress.h"

#include <stdlib.h>

#include "jobs/sg_task.h"
#include "runner/loop/sg_loop.h"


/* Whether all results that "segments" has are the beginning of "later". */
static bool
sg_segments_lead_to(json_t *segments, json_t *later)
{
    size_t  i, count = json_array_size(segments);
    json_t *pair, *other;

    json_array_foreach(segments, i, pair)
    {
        other = json_array_get(later, i);

        if (other == NULL || sg_number_at(pair, 0) != sg_number_at(other, 0)
            || sg_number_at(pair, 1) > sg_number_at(other, 1)
            || (i + 1 < count && !json_equal(pair, other)))
        {
            return false;
        }
    }

    return true;
}


/*
 * A runner of 0.1.0 writes no checkpoints, so the newest may be behind Redis,
 * or have results that such a runner has since done again.
 */
void
sg_progress_catch_up(json_t *state, json_t *checkpoint_state)
{
    static const char *const fields[] = {
        "next",
        "offset",
        "open",
        "segments",
        "done",
        "records",
        "errors",
        "cost",
        "costed",
        "unpaid",
        SG_DEFERRED_FIELD,
    };

    size_t  i;
    json_t *value;

    if (sg_task_flag(checkpoint_state, "writing")) {
        (void) json_object_set_new(state, "writing", json_true());
    }

    if (sg_task_number(checkpoint_state, "done")
            <= sg_task_number(state, "done")
        || !sg_segments_lead_to(json_object_get(state, "segments"),
                                json_object_get(checkpoint_state, "segments")))
    {
        return;
    }

    (void) json_object_del(state, SG_DEFERRED_FIELD);

    for (i = 0; i < sg_countof(fields); i++) {
        value = json_object_get(checkpoint_state, fields[i]);

        if (value) {
            (void) json_object_set(state, fields[i], value);
        }
    }
}


static sg_open_input_t *
sg_progress_open(sg_progress_t *p, int64_t index, int64_t offset)
{
    sg_open_input_t *input = sg_new(sg_open_input_t);

    input->index = index;
    input->offset = offset;

    sg_list_init(&input->resting);
    sg_list_append(&p->open, &input->link);
    p->open_count++;

    return input;
}


/* A runner that did not say that it has stopped writing may be at it still. */
static void
sg_progress_choose_segment(sg_progress_t *p, json_t *state, int64_t number)
{
    size_t  count = json_array_size(p->earlier);
    json_t *last = json_array_get(p->earlier, count - 1);

    p->segment.number = number;

    if (last && !sg_task_flag(state, "writing")) {
        p->segment = (sg_segment_t){ sg_number_at(last, 0),
                                     sg_number_at(last, 1) };
        (void) json_array_remove(p->earlier, count - 1);
    }
}


bool
sg_progress_load(sg_progress_t *p, json_t *state, int64_t total, int64_t number)
{
    size_t           i;
    json_t          *entry;
    sg_open_input_t *input;

    *p = (sg_progress_t){
        .total = total,
        .next = sg_task_number(state, "next"),
        .offset = sg_task_number(state, "offset"),
        .earlier = json_array(),
        .done = sg_task_number(state, "done"),
        .records = sg_task_number(state, "records"),
        .errors = sg_task_number(state, "errors"),
        .cost = sg_task_number(state, "cost"),
        .costed = sg_task_number(state, "costed"),
        .unpaid = json_array(),
    };

    sg_list_init(&p->open);
    sg_list_init(&p->resting);

    (void) json_array_extend(p->earlier, json_object_get(state, "segments"));
    (void) json_array_extend(p->unpaid, json_object_get(state, "unpaid"));

    json_array_foreach(json_object_get(state, "open"), i, entry)
    {
        input = sg_progress_open(p, sg_number_at(entry, 0),
                                 sg_number_at(entry, 1));
        input->tries.failures = (int) sg_number_at(entry, 2);
        input->tries.interruptions = (int) sg_number_at(entry, 3);
        sg_list_append(&p->resting, &input->resting);
    }

    sg_progress_choose_segment(p, state, number);

    return sg_deferred_load(&p->deferred, state, total);
}


void
sg_progress_rest(sg_progress_t *p, int64_t due)
{
    sg_list_t       *link;
    sg_open_input_t *input;

    sg_list_foreach(&p->open, link)
    {
        input = sg_container(link, sg_open_input_t, link);

        if (input->tries.failures) {
            input->tries.due = due;
            input->waits_for_target = true;
        }
    }
}


void
sg_progress_save(const sg_progress_t *p, json_t *state)
{
    json_t          *open = json_array(), *segments = json_copy(p->earlier);
    sg_list_t       *link;
    sg_open_input_t *input;

    sg_list_foreach(&p->open, link)
    {
        input = sg_container(link, sg_open_input_t, link);

        (void) json_array_append_new(
            open, json_pack("[IIii]", (json_int_t) input->index,
                            (json_int_t) input->offset, input->tries.failures,
                            input->tries.interruptions));
    }

    if (p->segment.size) {
        (void) json_array_append_new(
            segments, json_pack("[II]", (json_int_t) p->segment.number,
                                (json_int_t) p->segment.size));
    }

    /* clang-format off */
    (void) json_object_update_new(state, json_pack("{sI sI so so sI sI sI sI sI so}",
        "next", (json_int_t) p->next,
        "offset", (json_int_t) p->offset,
        "open", open,
        "segments", segments,
        "done", (json_int_t) p->done,
        "records", (json_int_t) p->records,
        "errors", (json_int_t) p->errors,
        "cost", (json_int_t) p->cost,
        "costed", (json_int_t) p->costed,
        "unpaid", json_copy(p->unpaid)));
    /* clang-format on */

    sg_require_memory(sg_deferred_save(&p->deferred, state));
}


void
sg_progress_free(sg_progress_t *p)
{
    for (; p->open_count; p->open_count--) {
        free(sg_container(sg_list_shift(&p->open), sg_open_input_t, link));
    }

    sg_deferred_free(&p->deferred);
    json_decref(p->earlier);
    json_decref(p->unpaid);
}


sg_open_input_t *
sg_progress_begin(sg_progress_t *p, size_t line_size)
{
    sg_open_input_t *input = sg_progress_open(p, p->next++, p->offset);

    p->offset += (int64_t) line_size;

    return input;
}


static void
sg_progress_add_deferred(sg_progress_t *p, int64_t index, int attempts)
{
    sg_require_memory(sg_deferred_add(&p->deferred, index, attempts));
}


/* The input must be open. */
static sg_open_input_t *
sg_progress_find(sg_progress_t *p, int64_t index)
{
    sg_list_t *link = p->open.next;

    while (sg_container(link, sg_open_input_t, link)->index != index) {
        link = link->next;
    }

    return sg_container(link, sg_open_input_t, link);
}


sg_open_input_t *
sg_progress_begin_at(sg_progress_t *p, int64_t index, int64_t offset,
                     int64_t end)
{
    sg_open_input_t *input;

    if (index < p->next && !sg_deferred_has(&p->deferred, index)) {
        return sg_progress_find(p, index);
    }

    input = sg_progress_open(p, index, offset);

    if (index < p->next) {
        input->tries.failures = sg_deferred_attempts(&p->deferred, index);
        sg_deferred_remove(&p->deferred, index);
        return input;
    }

    while (p->next < index) {
        sg_progress_add_deferred(p, p->next++, 0);
    }

    p->next++;
    p->offset = end;

    return input;
}


static void
sg_progress_close(sg_progress_t *p, sg_open_input_t *input)
{
    sg_list_remove(&input->resting);
    sg_list_remove(&input->link);
    p->open_count--;
    free(input);
}


void
sg_progress_defer(sg_progress_t *p, sg_open_input_t *input)
{
    sg_progress_add_deferred(p, input->index, input->tries.failures);
    sg_progress_close(p, input);
}


void
sg_progress_end(sg_progress_t *p, sg_open_input_t *input,
                const sg_outcome_t *outcome, uint64_t size, int64_t cost)
{
    p->segment.size = size;
    p->records += outcome->records;
    p->errors += outcome->errors;
    p->done++;
    p->costed++;

    if (outcome->records) {
        p->cost += cost;

    } else {
        (void) json_array_append_new(p->unpaid, json_integer(input->index));
    }

    sg_progress_close(p, input);
}


void
sg_progress_refunded(sg_progress_t *p, int64_t mark)
{
    for (; p->refunded < mark; p->refunded++) {
        (void) json_array_remove(p->unpaid, 0);
    }
}
