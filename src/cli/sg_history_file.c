#include "cli/sg_history_file.h"

#include "cli/sg_print.h"
#include "core/base/sg_buffer.h"
#include "os/sg_file.h"

#include <stdlib.h>
#include <sys/stat.h>


/* Of all that is read into memory. */
#define SG_EXPORT_MAX_SIZE ((size_t) 1024 * 1024 * 1024)

#define SG_LINE_SIZE 16777216

/* No program that indents JSON writes such a line. */
#define SG_FIRST_LINE ",\"history\":["
#define SG_LAST_LINE  "]}"


bool
sg_history_file_print(sg_history_writer_t *out, json_t *piece)
{
    json_t *line = json_pack("{ss sO}", "workspace", out->workspace, "piece",
                             piece);

    if (line == NULL) {
        return false;
    }

    if (out->begun) {
        (void) putchar(',');

    } else {
        (void) putchar('{');
        sg_print_json_as(out->head, JSON_INDENT(2) | JSON_EMBED);
        (void) puts(SG_FIRST_LINE);
    }

    out->begun = true;

    sg_print_json_as(line, JSON_COMPACT);
    json_decref(line);

    return putchar('\n') != EOF && !ferror(stdout);
}


void
sg_history_file_end(sg_history_writer_t *out)
{
    if (out->begun) {
        (void) puts(SG_LAST_LINE);

    } else {
        sg_print_json(out->head);
    }
}


/* The next line, or a part of one that is too long.  Empty at the end. */
static sg_str_t
sg_history_file_line(sg_history_file_t *in)
{
    return sg_cstr(fgets(in->line, SG_LINE_SIZE, in->file) ? in->line : "");
}


/*
 * Reads what comes before the history's first line into "head".  Returns false
 * if there is no such line within the limit.
 */
static bool
sg_history_file_find(sg_history_file_t *in, const char *path, sg_buffer_t *head)
{
    sg_str_t    line;
    struct stat info;

    if (stat(path, &info) == -1 || !S_ISREG(info.st_mode)) {
        return false;
    }

    in->line = malloc(SG_LINE_SIZE);
    in->file = in->line ? fopen(path, "rb") : NULL;

    while (in->file && head->len < SG_EXPORT_MAX_SIZE
           && (line = sg_history_file_line(in)).len)
    {
        if (line.data[0] == ','
            && sg_str_eq(sg_str_trim(line), sg_literal(SG_FIRST_LINE)))
        {
            in->start = ftello(in->file);
            sg_buffer_put(head, "}");

            return !head->failed;
        }

        sg_buffer_add(head, line);
    }

    return false;
}


json_t *
sg_history_file_open(sg_history_file_t *in, const char *path, sg_error_t *error)
{
    void       *data;
    sg_str_t    text;
    sg_buffer_t head = { 0 };

    if (sg_history_file_find(in, path, &head)) {
        data = head.data;
        text = sg_view(head);

    } else {
        sg_buffer_free(&head);
        sg_history_file_close(in);
        data = sg_file_read(path, SG_EXPORT_MAX_SIZE, &text, error);
    }

    in->root = data ? sg_json_parse(text, error) : NULL;
    free(data);

    return in->root;
}


static bool
sg_history_file_read(sg_history_file_t *in, json_t **element,
                     sg_reader_t *reader)
{
    sg_str_t   line;
    sg_error_t error;

    if (in->index == 0 && fseeko(in->file, in->start, SEEK_SET) == -1) {
        return sg_reader_fail(reader, NULL, "cannot be read");
    }

    line = sg_str_trim(sg_history_file_line(in));

    if (sg_str_eq(line, sg_literal(SG_LAST_LINE))) {
        do {
            line = sg_history_file_line(in);
        } while (line.len && sg_str_trim(line).len == 0);

        return line.len == 0
               || sg_reader_fail(reader, NULL,
                                 "the file goes on after its end");
    }

    if (feof(in->file)) {
        return sg_reader_fail(reader, NULL, "the file is cut off here");
    }

    (void) sg_str_skip(&line, sg_literal(","));
    *element = sg_json_parse(line, &error);

    return *element || sg_reader_fail(reader, NULL, "is not a line of JSON");
}


bool
sg_history_file_next(sg_history_file_t *in, json_t **element,
                     sg_reader_t *reader)
{
    json_t *list = sg_reader_get(in->root, "history");

    *element = NULL;

    sg_reader_leave(reader, 0);
    (void) sg_reader_enter(reader, "history");

    if (list && (in->file || !json_is_array(list))) {
        return sg_reader_fail(reader, NULL, "must be one list");
    }

    (void) sg_reader_enter_index(reader, in->index);

    if (in->file == NULL) {
        *element = json_incref(json_array_get(list, in->index));

    } else if (!sg_history_file_read(in, element, reader)) {
        return false;
    }

    in->index = *element ? in->index + 1 : 0;

    return true;
}


void
sg_history_file_close(sg_history_file_t *in)
{
    if (in->file) {
        (void) fclose(in->file);
    }

    free(in->line);

    in->file = NULL;
    in->line = NULL;
}
