#include "jobs/sg_results.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "jobs/sg_task.h"


bool
sg_results_init(sg_results_t *results, json_t *batch)
{
    size_t  i;
    json_t *pair, *pairs = sg_task_get(batch, "state.segments");

    *results = (sg_results_t){ .segments = calloc(json_array_size(pairs) + 1,
                                                  sizeof(sg_segment_t)),
                               .bytes = malloc(SG_MAX_VIEW) };
    sg_spool_init(&results->spool, batch);

    for (i = 0; results->segments && i < json_array_size(pairs); i++) {
        pair = json_array_get(pairs, i);
        results->segments[i].number = sg_number_at(pair, 0);
        results->segments[i].size = sg_number_at(pair, 1);
        results->size += results->segments[i].size;
    }

    return results->segments && results->bytes;
}


static void
sg_results_close_file(sg_results_t *results)
{
    if (sg_range_size(results->file)) {
        (void) close(results->fd);
        results->file = (sg_range_t){ 0 };
    }
}


void
sg_results_close(sg_results_t *results)
{
    sg_results_close_file(results);
    free(results->segments);
    free(results->bytes);
}


/* Opens the file that has the position, which must be before the end. */
static bool
sg_results_open_file(sg_results_t *results, uint64_t position)
{
    uint64_t      start = 0;
    sg_segment_t *segment = results->segments;

    if (position >= results->file.start && position < results->file.end) {
        return true;
    }

    for (; start + segment->size <= position; segment++) {
        start += segment->size;
    }

    sg_results_close_file(results);

    results->fd = sg_spool_open(&results->spool, segment->number, O_RDONLY);
    if (results->fd == -1) {
        return false;
    }

    results->file = (sg_range_t){ start, start + segment->size };

    return true;
}


/* Moves the window to the position.  A file that is too short gives EIO. */
static bool
sg_results_fill(sg_results_t *results, uint64_t position)
{
    size_t size;

    results->window = (sg_range_t){ 0 };

    if (!sg_results_open_file(results, position)) {
        return false;
    }

    size = MIN(results->file.end - position, SG_MAX_VIEW);
    errno = EIO;

    if (pread(results->fd, results->bytes, size,
              (off_t) (position - results->file.start))
        != (ssize_t) size)
    {
        return false;
    }

    results->window = (sg_range_t){ position, position + size };
    results->work += size;

    return true;
}


sg_str_t
sg_results_view(sg_results_t *results, sg_range_t range)
{
    sg_range_t *window = &results->window;

    if (range.start >= range.end) {
        return sg_literal("");
    }

    if ((range.start < window->start
         || MIN(range.end, range.start + SG_MIN_VIEW) > window->end)
        && !sg_results_fill(results, range.start))
    {
        results->err = errno;
        return sg_literal("");
    }

    return sg_str(results->bytes + (range.start - window->start),
                  MIN(range.end, window->end) - range.start);
}


static int
sg_results_fail(sg_results_t *results, int err)
{
    errno = results->err = err;

    return -1;
}


int
sg_results_locate(sg_results_t *results, sg_range_t *json)
{
    int            letter;
    sg_str_t       piece;
    sg_range_t     rest = { results->position, results->size };
    const uint8_t *newline;

    if (rest.start >= rest.end) {
        return 0;
    }

    piece = sg_results_view(results, rest);

    if (piece.len < 4 || piece.data[1] != '{' || memchr(piece.data, '\n', 3)) {
        return sg_results_fail(results, piece.len ? EIO : results->err);
    }

    letter = piece.data[0];

    while ((newline = memchr(piece.data, '\n', piece.len)) == NULL) {
        if (results->window.end == results->file.end) {
            return sg_results_fail(results, EIO);
        }

        rest.start += piece.len;
        piece = sg_results_view(results, rest);

        if (piece.len == 0) {
            return sg_results_fail(results, results->err);
        }
    }

    json->start = results->position + 1;
    json->end = rest.start + (newline - piece.data);
    results->position = json->end + 1;

    return letter;
}
