#include "runner/batch/sg_batch_io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "jobs/sg_keep.h"
#include "runner/task/sg_runner_state.h"


#define SG_ROOM_TO_GO_ON ((off_t) 1024 * 1024)
#define SG_WRITE_BUFFER  65536

/* After so many bytes of inputs, a thread is given back for other batches. */
#define SG_INDEXED_AT_ONCE ((int64_t) 4 * 1024 * 1024)

/* The file of inputs, opened when it is first needed, and its last line. */
typedef struct {
    const sg_spool_t *spool;
    FILE             *file;
    char             *line;
    size_t            size;
} sg_lines_t;


/* Gives the line at that offset, without its newline. */
static bool
sg_lines_read(sg_lines_t *lines, int64_t offset, sg_str_t *line)
{
    ssize_t len;

    if (lines->file == NULL) {
        lines->file = sg_spool_read(lines->spool, SG_SPOOL_INPUTS);
    }

    if (lines->file == NULL || fseeko(lines->file, offset, SEEK_SET) != 0) {
        return false;
    }

    errno = EIO;
    len = getline(&lines->line, &lines->size, lines->file);

    if (len < 2 || lines->line[len - 1] != '\n') {
        return false;
    }

    *line = sg_str(lines->line, len - 1);

    return true;
}


static void
sg_lines_close(sg_lines_t *lines)
{
    if (lines->file) {
        (void) fclose(lines->file);
    }

    free(lines->line);
}


/* A short input is held three times, counting libcurl's copy of its body. */
static bool
sg_batch_read_input(sg_lines_t *lines, sg_scrape_t *s)
{
    bool        stored;
    sg_str_t    line;
    sg_buffer_t copy = { 0 };

    if (!sg_lines_read(lines, s->offset, &line)) {
        return false;
    }

    s->line_size = line.len + 1;
    sg_buffer_add(&s->body.tail, sg_keep_strip(line, &copy));
    sg_require_memory(!copy.failed && !s->body.tail.failed);
    sg_buffer_free(&copy);

    if (line.len <= sg_runner.piece_size / 4) {
        sg_buffer_add(&s->text, line);
        return true;
    }

    stored = sg_body_buffer_flush(&s->body, lines->spool->dir);
    sg_buffer_free(&s->body.tail);

    return stored;
}


void
sg_batch_read_inputs(const sg_spool_t *spool, sg_list_t *scrapes,
                     int64_t offset)
{
    int          err = 0;
    sg_list_t   *link;
    sg_lines_t   lines = { .spool = spool };
    sg_scrape_t *s;

    sg_list_foreach(scrapes, link)
    {
        s = sg_container(link, sg_scrape_t, link);
        s->offset = s->input ? s->input->offset : offset;

        if (err == 0 && !sg_batch_read_input(&lines, s)) {
            err = errno;
        }

        s->err = err;
        offset += s->input ? 0 : (int64_t) s->line_size;
    }

    sg_lines_close(&lines);
}


bool
sg_batch_index_inputs(const sg_spool_t *spool, sg_input_index_t *index)
{
    int        err = 0;
    int64_t    offset = index->inputs[index->count].offset;
    int64_t    end = offset + SG_INDEXED_AT_ONCE;
    sg_str_t   line;
    sg_lines_t lines = { .spool = spool };

    while (offset < end && !sg_input_index_is_whole(index)) {
        if (!sg_lines_read(&lines, offset, &line)) {
            err = errno;
            break;
        }

        sg_input_index_add(index, line);
        offset = index->inputs[index->count].offset;
    }

    sg_lines_close(&lines);
    errno = err;

    return err == 0;
}


static bool
sg_batch_write_outcome(sg_lines_t *lines, sg_scrape_t *s, json_t *spec)
{
    int               err;
    bool              written;
    sg_str_t          input = sg_view(s->text);
    sg_page_t         page;
    sg_body_buffer_t *answer = &s->transfer.answer;

    if (input.len == 0 && !sg_lines_read(lines, s->offset, &input)) {
        return false;
    }

    if (s->code[0]) {
        return sg_record_error(&s->outcome, input, s->code, s->message,
                               s->target_status);
    }

    page = (sg_page_t){ .status = s->transfer.status,
                        .type = sg_cstr(s->type),
                        .body = sg_body_buffer_load(answer),
                        .size = sg_body_buffer_size(answer),
                        .truncated = s->truncated };

    written = page.body && sg_record_page(&s->outcome, spec, input, &page);
    err = errno;

    sg_body_buffer_unload(answer, page.body);
    errno = err;

    return written;
}


static FILE *
sg_batch_open_results(const sg_spool_t *spool, sg_segment_t segment)
{
    int   err, fd = sg_spool_open(spool, segment.number, O_WRONLY | O_CREAT);
    FILE *file = NULL;

    if (fd == -1) {
        return NULL;
    }

    if ((segment.size || sg_spool_adopt(spool, fd))
        && lseek(fd, (off_t) segment.size, SEEK_SET) != -1)
    {
        file = fdopen(fd, "w");
    }

    if (file == NULL) {
        err = errno;
        (void) close(fd);
        errno = err;
    }

    return file;
}


/* Each outcome is flushed, so that those before a failure count. */
void
sg_batch_write_outcomes(const sg_spool_t *spool, sg_list_t *scrapes,
                        json_t *spec, sg_segment_t segment)
{
    char         buffer[SG_WRITE_BUFFER];
    FILE        *file = sg_batch_open_results(spool, segment);
    int          err = file ? 0 : errno;
    sg_list_t   *link;
    sg_lines_t   lines = { .spool = spool };
    sg_scrape_t *s;

    if (file) {
        (void) setvbuf(file, buffer, _IOFBF, sizeof(buffer));
    }

    sg_list_foreach(scrapes, link)
    {
        s = sg_container(link, sg_scrape_t, link);
        s->outcome.file = file;

        if (err == 0
            && (!sg_batch_write_outcome(&lines, s, spec) || fflush(file) != 0))
        {
            err = errno ? errno : EIO;
        }

        s->err = err;
        s->results_size = err ? 0 : (uint64_t) ftello(file);
    }

    /* A network file system may tell of a failed write only now. */

    if (file && fclose(file) != 0 && err == 0) {
        err = errno;

        sg_list_foreach(scrapes, link)
        {
            sg_container(link, sg_scrape_t, link)->err = err;
        }
    }

    sg_lines_close(&lines);
}


bool
sg_batch_sync_results(const sg_spool_t *spool, int64_t number, bool is_new)
{
    int  err, fd = sg_spool_open(spool, number, O_WRONLY);
    bool synced;

    if (fd == -1) {
        return false;
    }

    synced = is_new ? sg_spool_sync(spool, fd) : fdatasync(fd) == 0;
    err = errno;

    (void) close(fd);
    errno = err;

    return synced;
}


bool
sg_batch_has_room(const sg_spool_t *spool, int64_t size)
{
    int              err;
    sg_body_buffer_t trial = { 0 };

    if (!sg_body_buffer_flush(&trial, spool->dir)) {
        return false;
    }

    err = posix_fallocate(trial.file, size, SG_ROOM_TO_GO_ON);
    sg_body_buffer_free(&trial);
    errno = err;

    return err == 0;
}
