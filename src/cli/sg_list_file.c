#include "cli/sg_list_file.h"

#include <iconv.h>
#include <stdlib.h>

#include "cli/sg_list_json.h"
#include "cli/sg_list_table.h"
#include "os/sg_file.h"


#define SG_MAX_LIST_SIZE ((size_t) 256 * 1024 * 1024)
#define SG_MAX_CHARACTER 4 /* bytes in UTF-8 */

#define SG_ENCODING_ADVICE                                                     \
    "name the file's encoding with --encoding, such as windows-1252 or utf-16"


/*
 * Converts *text to UTF-8 in "out".  A NUL is refused too, since no list has
 * one, and UTF-16 that is read as another encoding is full of them.
 */
static bool
sg_list_decode(sg_url_list_t *list, const char *encoding, sg_str_t *text,
               char *out)
{
    char   *from = (char *) text->data, *to = out;
    size_t  left = text->len, room = text->len * SG_MAX_CHARACTER;
    iconv_t converter = iconv_open("UTF-8", encoding);

    if ((intptr_t) converter == -1) {
        sg_say("--encoding: \"%s\" is not one of \"iconv --list\"", encoding);
        return false;
    }

    (void) iconv(converter, &from, &left, &to, &room);

    /* Some converters hold the last letter back, for an accent after it. */
    (void) iconv(converter, NULL, NULL, &to, &room);
    (void) iconv_close(converter);

    *text = sg_str(out, strnlen(out, to - out));

    if (text->len < (size_t) (to - out)) {
        list->number += sg_list_count_lines(*text);

        return sg_list_fail(
            list, "it has a NUL byte; remove that, or " SG_ENCODING_ADVICE);
    }

    if (left) {
        list->number += sg_list_count_lines(*text);

        return sg_list_fail(list, "this is not text in %s; " SG_ENCODING_ADVICE,
                            encoding);
    }

    *text = sg_str_without_bom(*text);

    return true;
}


static bool
sg_list_finish(sg_url_list_t *list)
{
    size_t  i;
    json_t *name;

    sg_list_tell(list, &list->empty, "left out, since there is no URL");

    if (list->count == 0) {
        sg_say("%s has no URLs", list->file);
        return false;
    }

    json_array_foreach(list->keep, i, name)
    {
        if (json_object_get(list->kept, json_string_value(name)) == NULL) {
            sg_say("--keep: %s has no column \"%s\"", list->file,
                   json_string_value(name));
            return false;
        }
    }

    sg_buffer_put(&list->body, "]");
    sg_buffer_add(&list->body, sg_view(list->options));
    sg_buffer_add(&list->body, sg_str("}", sizeof("}")));

    return true;
}


static sg_exit_e
sg_list_parse(sg_url_list_t *list, sg_str_t text)
{
    bool good = sg_list_is_json(text) ? sg_list_read_json(list, text)
                                      : sg_list_read_table(list, text);

    if (!good || !sg_list_finish(list)) {
        return SG_EXIT_USAGE;
    }

    if (list->body.failed || list->options.failed) {
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    return SG_EXIT_OK;
}


sg_exit_e
sg_list_file_read(json_t *options, sg_buffer_t *body)
{
    char         *decoded;
    void         *bytes;
    bool          good;
    sg_str_t      text;
    sg_exit_e     code;
    sg_error_t    error;
    const char   *encoding = sg_option(options, "encoding");
    sg_url_list_t list = { .file = sg_option(options, "file"),
                           .column = sg_option(options, "column"),
                           .keep = json_object_get(options, "keep"),
                           .unit = "line",
                           .number = 1 };

    bytes = sg_file_read(list.file, SG_MAX_LIST_SIZE, &text, &error);
    if (bytes == NULL) {
        return sg_fail(SG_EXIT_USAGE, "%s: %s", list.file, error.text);
    }

    decoded = malloc(text.len * SG_MAX_CHARACTER + 1);
    if (decoded == NULL) {
        free(bytes);
        return sg_fail(SG_EXIT_FAILED, "out of memory");
    }

    good = sg_list_decode(&list, encoding ? encoding : "UTF-8", &text, decoded);
    free(bytes);

    list.kept = json_object();
    code = good ? sg_list_parse(&list, text) : SG_EXIT_USAGE;
    *body = list.body;

    json_decref(list.kept);
    sg_buffer_free(&list.options);
    free(decoded);

    return code;
}
