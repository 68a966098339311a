#include "runner/sg_progress.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "jobs/sg_task.h"
#include "os/sg_clock.h"


/* A runner that did not say that it has stopped writing may be at it still. */
static void
sg_progress_choose_segment(sg_progress_t *p, json_t *batch)
{
    size_t  n = json_array_size(p->earlier);
    json_t *last = json_array_get(p->earlier, n - 1);

    p->segment.number = sg_task_number(batch, "turn");

    if (last && !sg_task_flag(batch, "state.writing")) {
        p->segment = (sg_segment_t){ sg_number_at(last, 0),
                                     sg_number_at(last, 1) };
        (void) json_array_remove(p->earlier, n - 1);
    }
}


bool
sg_progress_open(sg_progress_t *p, json_t *batch)
{
    json_t *pair, *segments = sg_task_get(batch, "state.segments");

    *p = (sg_progress_t){
        .total = sg_task_number(batch, "spec.inputs"),
        .next = sg_task_number(batch, "state.next"),
        .offset = sg_task_number(batch, "state.offset"),
        .results = -1,
        .earlier = segments ? json_copy(segments) : json_array(),
        .done = sg_task_number(batch, "state.done"),
        .records = sg_task_number(batch, "state.records"),
        .errors = sg_task_number(batch, "state.errors"),
    };

    while (
        p->nopen < SG_MOST_OPEN
        && (pair = json_array_get(sg_task_get(batch, "state.open"), p->nopen)))
    {
        p->open[p->nopen++] = (sg_place_t){
            .index = sg_number_at(pair, 0),
            .offset = sg_number_at(pair, 1),
            .failures = (int) sg_number_at(pair, 2),
            .due = sg_number_at(pair, 2) ? sg_now() + SG_BACKOFF : 0
        };
    }

    sg_progress_choose_segment(p, batch);
    sg_spool_init(&p->spool, batch);

    p->inputs = sg_spool_read(&p->spool, SG_SPOOL_INPUTS);
    if (p->inputs == NULL) {
        return false;
    }

    p->results = sg_spool_open(&p->spool, p->segment.number,
                               O_WRONLY | O_CREAT);

    return p->results != -1 && sg_spool_adopt(&p->spool, p->results)
           && sg_spool_sync(&p->spool, p->results);
}


void
sg_progress_close(sg_progress_t *p)
{
    if (p->inputs) {
        (void) fclose(p->inputs);
    }

    if (p->results != -1) {
        (void) close(p->results);
    }

    json_decref(p->earlier);
}


bool
sg_progress_save(const sg_progress_t *p, json_t *state)
{
    int     failed = 0;
    size_t  i;
    json_t *open = json_array(), *segments = json_copy(p->earlier);

    for (i = 0; i < p->nopen; i++) {
        failed |= json_array_append_new(
            open,
            json_pack("[IIi]", (json_int_t) p->open[i].index,
                      (json_int_t) p->open[i].offset, p->open[i].failures));
    }

    if (p->segment.size) {
        failed |= json_array_append_new(
            segments, json_pack("[II]", (json_int_t) p->segment.number,
                                (json_int_t) p->segment.size));
    }

    /* clang-format off */
    failed |= json_object_update_new(state, json_pack("{sI sI so so sI sI sI}",
        "next", (json_int_t) p->next,
        "offset", (json_int_t) p->offset,
        "open", open,
        "segments", segments,
        "done", (json_int_t) p->done,
        "records", (json_int_t) p->records,
        "errors", (json_int_t) p->errors));
    /* clang-format on */

    return !failed;
}


#define sg_place_is_due(place, now) (!(place)->taken && (place)->due <= (now))


int64_t
sg_progress_offers(const sg_progress_t *p)
{
    size_t   i;
    int64_t  n = p->total - p->next, room = SG_MOST_OPEN - (int64_t) p->nopen;
    uint64_t now = sg_now();

    n = n < room ? n : room;

    for (i = 0; i < p->nopen; i++) {
        n += sg_place_is_due(&p->open[i], now);
    }

    return n;
}


ssize_t
sg_progress_take(sg_progress_t *p, sg_place_t *place, char **line, size_t *size)
{
    size_t   i = 0;
    ssize_t  len;
    uint64_t now = sg_now();

    while (i < p->nopen && !sg_place_is_due(&p->open[i], now)) {
        i++;
    }

    *place = i < p->nopen
                 ? p->open[i]
                 : (sg_place_t){ .index = p->next, .offset = p->offset };

    if (fseeko(p->inputs, place->offset, SEEK_SET) != 0) {
        return -1;
    }

    errno = EIO;
    len = getline(line, size, p->inputs);

    if (len < 1 || (*line)[len - 1] != '\n') {
        return -1;
    }

    if (i == p->nopen) {
        p->nopen++;
        p->next++;
        p->offset += len;
    }

    p->open[i] = *place;
    p->open[i].taken = true;

    return len - 1;
}


bool
sg_progress_return(sg_progress_t *p, const sg_place_t *place,
                   const sg_outcome_t *outcome, sg_str_t lines)
{
    sg_place_t *open = p->open;

    while (open->index != place->index) {
        open++;
    }

    *open = *place;

    if (outcome == NULL) {
        return true;
    }

    errno = ENOMEM;

    if (outcome->records + outcome->errors == 0
        || lseek(p->results, (off_t) p->segment.size, SEEK_SET) == -1
        || !sg_spool_write(p->results, lines))
    {
        return false;
    }

    *open = p->open[--p->nopen];
    p->segment.size += lines.len;
    p->records += outcome->records;
    p->errors += outcome->errors;
    p->done++;

    return true;
}
