#include "jobs/sg_input_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "jobs/sg_inputs.h"
#include "jobs/sg_task.h"


/* An input and its error's message.  A longer line means a damaged file. */
#define SG_MAX_WANTED_LINE (2 * SG_MAX_INPUT_SIZE)


static int
sg_line_range_compare(const void *a, const void *b)
{
    const sg_line_range_t *first = a, *second = b;

    return (first->start > second->start) - (first->start < second->start);
}


/* One line for each input that was begun, and then all that never were. */
static void
sg_input_reader_plan_pending(sg_input_reader_t *reader, json_t *batch,
                             json_t *open)
{
    size_t  i;
    json_t *place;
    int64_t never_begun = sg_task_number(batch, "spec.inputs")
                          - sg_task_number(batch, "state.next");

    json_array_foreach(open, i, place)
    {
        reader->ranges[i] = (sg_line_range_t){ SG_SPOOL_INPUTS,
                                               sg_number_at(place, 1),
                                               UINT64_MAX, 1 };
    }

    qsort(reader->ranges, i, sizeof(sg_line_range_t), sg_line_range_compare);

    reader->ranges[i] = (sg_line_range_t){
        SG_SPOOL_INPUTS, sg_task_number(batch, "state.offset"), UINT64_MAX,
        never_begun
    };

    reader->nranges = i + 1;
    reader->left = (int64_t) i + never_begun;
}


/* The state has no offsets of deferred inputs, so the whole file is read. */
static bool
sg_input_reader_plan_deferred(sg_input_reader_t *reader, json_t *batch,
                              json_t *open)
{
    bool    added = true;
    size_t  i;
    json_t *place;
    int64_t index, total = sg_task_number(batch, "spec.inputs");

    json_array_foreach(open, i, place)
    {
        index = sg_number_at(place, 0);

        if (index >= 0 && index < total) {
            added &= sg_deferred_add(&reader->pending, index, 0);
        }
    }

    for (index = sg_task_number(batch, "state.next"); index < total; index++) {
        added &= sg_deferred_add(&reader->pending, index, 0);
    }

    reader->ranges[0] = (sg_line_range_t){ SG_SPOOL_INPUTS, 0, UINT64_MAX,
                                           total };
    reader->nranges = 1;
    reader->left = reader->pending.count;

    return added;
}


static void
sg_input_reader_plan_failed(sg_input_reader_t *reader, json_t *batch,
                            json_t *segments)
{
    size_t  i;
    json_t *segment;

    json_array_foreach(segments, i, segment)
    {
        reader->ranges[i] = (sg_line_range_t){ sg_number_at(segment, 0), 0,
                                               sg_number_at(segment, 1),
                                               INT64_MAX };
    }

    reader->nranges = i;
    reader->left = sg_task_number(batch, "state.errors");
}


bool
sg_input_reader_open(sg_input_reader_t *reader, json_t *batch,
                     sg_input_state_e state)
{
    bool    pending = state == SG_INPUTS_PENDING;
    json_t *list = sg_task_get(batch,
                               pending ? "state.open" : "state.segments");

    memset(reader, 0, offsetof(sg_input_reader_t, window));
    reader->state = state;
    reader->fd = -1;
    sg_spool_init(&reader->spool, batch);

    reader->ranges = calloc(json_array_size(list) + 1, sizeof(sg_line_range_t));
    if (reader->ranges == NULL) {
        return false;
    }

    if (!pending) {
        sg_input_reader_plan_failed(reader, batch, list);
        return true;
    }

    if (!sg_deferred_load(&reader->pending, sg_task_get(batch, "state"),
                          sg_task_number(batch, "spec.inputs")))
    {
        return false;
    }

    if (reader->pending.count) {
        return sg_input_reader_plan_deferred(reader, batch, list);
    }

    sg_input_reader_plan_pending(reader, batch, list);

    return true;
}


static void
sg_input_reader_close_file(sg_input_reader_t *reader)
{
    if (reader->fd != -1) {
        (void) close(reader->fd);
        reader->fd = -1;
    }
}


void
sg_input_reader_close(sg_input_reader_t *reader)
{
    if (reader->ranges) {
        sg_input_reader_close_file(reader);
        sg_buffer_free(&reader->line);
        sg_deferred_free(&reader->pending);
        free(reader->ranges);
    }
}


/* Reads the next window.  Files that end before their last input give EIO. */
static bool
sg_input_reader_fill(sg_input_reader_t *reader)
{
    ssize_t          n;
    uint64_t         size;
    sg_line_range_t *range = &reader->ranges[reader->current];

    while (reader->current < reader->nranges
           && (range->lines == 0 || range->start == range->end))
    {
        range = &reader->ranges[++reader->current];
    }

    if (reader->current == reader->nranges) {
        errno = EIO;
        return false;
    }

    if (reader->fd == -1 || reader->file != range->file) {
        sg_input_reader_close_file(reader);
        reader->file = range->file;
        reader->fd = sg_spool_open(&reader->spool, range->file, O_RDONLY);
    }

    if (reader->fd == -1) {
        return false;
    }

    size = range->end - range->start;
    errno = EIO;
    n = pread(reader->fd, reader->window,
              size < SG_INPUT_WINDOW ? size : SG_INPUT_WINDOW,
              (off_t) range->start);

    if (n <= 0) {
        return false;
    }

    range->start += n;
    reader->unread = sg_str(reader->window, n);

    return true;
}


/* Call it once for each line, when the window is at its start. */
static bool
sg_input_reader_wants_line(sg_input_reader_t *reader)
{
    if (reader->state == SG_INPUTS_FAILED) {
        return reader->unread.data[0] == SG_LINE_ERROR;
    }

    return reader->pending.count == 0
           || sg_deferred_has(&reader->pending, reader->index++);
}


/*
 * Takes the window's bytes up to the end of a line, and keeps them if the line
 * is wanted.  Returns true if such a line is now complete.
 */
static bool
sg_input_reader_take(sg_input_reader_t *reader)
{
    size_t   available = reader->unread.len;
    sg_str_t piece;

    if (!reader->in_line) {
        reader->line.len = 0;
        reader->wanted = sg_input_reader_wants_line(reader);
    }

    piece = sg_str_cut(&reader->unread, '\n');
    reader->in_line = piece.len == available;

    if (reader->wanted) {
        sg_buffer_add(&reader->line, piece);
    }

    if (!reader->in_line && --reader->ranges[reader->current].lines == 0) {
        reader->unread.len = 0;
    }

    return reader->wanted && !reader->in_line;
}


/* Returns the input of a complete line, or an empty text if it is damaged. */
static sg_str_t
sg_input_reader_parse(sg_input_reader_t *reader)
{
    sg_str_t json = sg_view(reader->line);

    if (reader->state == SG_INPUTS_FAILED) {
        json = sg_str(json.data + 1, json.len - 1);
    }

    if (json.len == 0 || json.data[0] != '{' || !sg_json_is_valid(json)) {
        return sg_literal("");
    }

    if (reader->state == SG_INPUTS_FAILED) {
        return sg_json_at(json, sg_literal("input"));
    }

    return json;
}


sg_input_read_e
sg_input_reader_next(sg_input_reader_t *reader, sg_str_t *input)
{
    bool complete = false;

    if (reader->left <= 0) {
        return SG_INPUT_END;
    }

    if (reader->unread.len == 0 && !sg_input_reader_fill(reader)) {
        return SG_INPUT_ERROR;
    }

    while (reader->unread.len && !complete) {
        complete = sg_input_reader_take(reader);
    }

    if (reader->line.failed || reader->line.len > SG_MAX_WANTED_LINE) {
        errno = reader->line.failed ? ENOMEM : EIO;
        return SG_INPUT_ERROR;
    }

    if (!complete) {
        return SG_INPUT_AGAIN;
    }

    *input = sg_input_reader_parse(reader);

    if (input->len == 0) {
        errno = EIO;
        return SG_INPUT_ERROR;
    }

    reader->left--;

    return SG_INPUT_FOUND;
}
