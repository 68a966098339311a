#include "jobs/sg_results.h"

#include <errno.h>
#include <stdlib.h>

#include "jobs/sg_task.h"


bool
sg_results_init(sg_results_t *results, json_t *batch)
{
    size_t  i;
    json_t *pair, *pairs = sg_task_get(batch, "state.segments");

    *results = (sg_results_t){ .segments = calloc(json_array_size(pairs) + 1,
                                                  sizeof(sg_segment_t)) };
    sg_spool_init(&results->spool, batch);

    for (i = 0; results->segments && i < json_array_size(pairs); i++) {
        pair = json_array_get(pairs, i);
        results->segments[i].number = sg_number_at(pair, 0);
        results->segments[i].size = sg_number_at(pair, 1);
        results->size += results->segments[i].size;
    }

    return results->segments != NULL;
}


static void
sg_results_close_file(sg_results_t *results)
{
    if (results->file) {
        (void) fclose(results->file);
        results->file = NULL;
    }
}


void
sg_results_close(sg_results_t *results)
{
    sg_results_close_file(results);
    free(results->segments);
    free(results->line);
}


/*
 * Opens the file that has the current position, which must be before the end,
 * and seeks to it.
 */
static bool
sg_results_seek(sg_results_t *results)
{
    uint64_t      start = 0;
    sg_segment_t *segment = results->segments;

    for (; start + segment->size <= results->position; segment++) {
        start += segment->size;
    }

    sg_results_close_file(results);

    results->file = sg_spool_read(&results->spool, segment->number);
    if (results->file == NULL) {
        return false;
    }

    results->file_end = start + segment->size;

    return fseeko(results->file, (off_t) (results->position - start), SEEK_SET)
           == 0;
}


int
sg_results_next(sg_results_t *results, sg_str_t *json)
{
    ssize_t len;

    if (results->position >= results->size) {
        return 0;
    }

    if ((results->file == NULL || results->position != results->file_position
         || results->position >= results->file_end)
        && !sg_results_seek(results))
    {
        return -1;
    }

    errno = EIO;
    len = getline(&results->line, &results->line_size, results->file);

    if (len < 4 || results->line[1] != '{' || results->line[len - 1] != '\n') {
        return -1;
    }

    results->file_position = results->position += len;
    *json = sg_str(results->line + 1, len - 2);

    return results->line[0];
}
