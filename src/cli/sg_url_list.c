#include "cli/sg_url_list.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/inspect/sg_host.h"
#include "jobs/sg_csv_layout.h"
#include "jobs/sg_keep.h"


#define SG_MAX_QUOTED 60 /* bytes of a value in a message */


bool
sg_list_fail(const sg_url_list_t *list, const char *format, ...)
{
    char    message[2 * SG_ERROR_SIZE];
    va_list args;

    va_start(args, format);
    (void) vsnprintf(message, sizeof(message), format, args);
    va_end(args);

    sg_say("%s, %s %lld: %s", list->file, list->unit, list->number, message);

    return false;
}


void
sg_list_note(const sg_url_list_t *list, sg_list_note_t *note)
{
    if (note->count < SG_LIST_SHOWN) {
        note->first[note->count] = list->number;
    }

    note->unit = list->unit;
    note->count++;
}


void
sg_list_tell(const sg_url_list_t *list, const sg_list_note_t *note,
             const char *text)
{
    int    len = 0;
    char   places[(SG_LIST_SHOWN + 2) * (SG_NUMBER_SIZE + 2)];
    size_t i;

    if (note->count == 0) {
        return;
    }

    for (i = 0; i < note->count && i < SG_LIST_SHOWN; i++) {
        len += snprintf(places + len, sizeof(places) - len, "%s%lld",
                        i ? ", " : "", note->first[i]);
    }

    if (i < note->count) {
        (void) snprintf(places + len, sizeof(places) - len, " and %zu more",
                        note->count - i);
    }

    sg_say("%s, %s%s %s: %s", list->file, note->unit,
           note->count > 1 ? "s" : "", places, text);
}


long long
sg_list_count_lines(sg_str_t text)
{
    size_t    i;
    long long lines = 0;

    for (i = 0; i < text.len; i++) {
        lines += text.data[i] == '\r'
                 || (text.data[i] == '\n'
                     && (i == 0 || text.data[i - 1] != '\r'));
    }

    return lines;
}


bool
sg_list_has_scheme(sg_str_t text)
{
    return sg_str_has(text, ':')
           && sg_str_among(sg_str_cut(&text, ':'), "http https");
}


bool
sg_list_check_url(const sg_url_list_t *list, sg_str_t url, const char *advice)
{
    int       len = url.len < SG_MAX_QUOTED ? (int) url.len : SG_MAX_QUOTED;
    sg_host_t host;

    if (sg_list_has_scheme(url)
        && sg_url_host(url, false, &host) <= SG_URL_PRIVATE) {
        return true;
    }

    /* The quoted part must not end inside a character. */

    while (len && (size_t) len < url.len && (url.data[len] & 0xc0) == 0x80) {
        len--;
    }

    return sg_list_fail(list, "\"%.*s%s\" is no http or https URL%s", len,
                        url.data, (size_t) len < url.len ? "..." : "", advice);
}


bool
sg_list_keeps(sg_url_list_t *list, sg_str_t name)
{
    size_t  i;
    json_t *wanted;
    bool    found = false;

    json_array_foreach(list->keep, i, wanted)
    {
        if (sg_str_eq_nocase(sg_csv_trim(sg_json_text(wanted)), name)) {
            found = true;
            (void) json_object_set_new_nocheck(
                list->kept, json_string_value(wanted), json_true());
        }
    }

    return found;
}


static int
sg_list_dump(const char *text, size_t len, void *out)
{
    sg_buffer_add(out, sg_str(text, len));

    return 0;
}


void
sg_list_put_string(sg_buffer_t *out, sg_str_t text)
{
    json_t *string = json_stringn(text.len ? (const char *) text.data : "",
                                  text.len);

    if (json_dump_callback(string, sg_list_dump, out, JSON_ENCODE_ANY) != 0) {
        out->failed = true;
    }

    json_decref(string);
}


void
sg_list_add(sg_url_list_t *list, const sg_buffer_t *members,
            const sg_buffer_t *kept)
{
    sg_buffer_t *body = &list->body;

    sg_buffer_put(body, list->count++ ? ",{" : "{\"input\":[{");
    sg_buffer_add(body, sg_view(*members));

    if (kept && kept->len) {
        sg_buffer_put(body, ",\"" SG_KEEP "\":{");
        sg_buffer_add(body, sg_view(*kept));
        sg_buffer_put(body, "}");
    }

    sg_buffer_put(body, "}");
    body->failed |= members->failed || (kept && kept->failed);
}


void
sg_list_add_url(sg_url_list_t *list, sg_str_t url, const sg_buffer_t *kept)
{
    sg_buffer_t members = { 0 };

    sg_buffer_put(&members, "\"url\":");
    sg_list_put_string(&members, url);
    sg_list_add(list, &members, kept);
    sg_buffer_free(&members);
}
