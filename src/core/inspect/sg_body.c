#include "core/inspect/sg_body.h"

#include "core/inspect/sg_media.h"


#define SG_UNCHECKABLE "The request body cannot be checked: %s"

#define sg_body_reads(body, carrier)                                           \
    ((body)->in.rules->carriers >> (carrier) &1)
#define sg_is_multipart(type) sg_media_is(type, "multipart/form-data")
#define sg_is_urlencoded(type)                                                 \
    sg_media_is(type, "application/x-www-form-urlencoded")


bool
sg_body_query(sg_body_t *body, sg_str_t query)
{
    body->reading = SG_READ_NO_MORE;

    sg_finder_init(&body->finder, &body->in, SG_IN_QUERY, NULL);
    sg_form_scan_init(&body->scan.form, sg_finder_pair, &body->finder);

    return sg_form_scan(&body->scan.form, query)
           && sg_form_scan_end(&body->scan.form);
}


bool
sg_body_begin(sg_body_t *body, sg_str_t content_type, bool on_get,
              const char *obstacle)
{
    bool     is_form, one_carrier;
    unsigned carriers = body->in.rules->carriers;

    if (obstacle == NULL && !sg_media_is_ascii(content_type)) {
        obstacle =
            "its Content-Type is malformed, or names a charset other than UTF-8";
    }

    if (obstacle) {
        return (!sg_body_reads(body, SG_IN_JSON)
                && !sg_body_reads(body, SG_IN_FORM))
               || sg_inspection_fail(&body->in, SG_INVALID_BODY, NULL,
                                     SG_UNCHECKABLE ".", obstacle);
    }

    /*
     * A backend may ignore a body on a GET, or one with the wrong Content-Type.
     * If all fields come from one carrier, it then has nothing to scrape.  With
     * several carriers, the body could show the gate cheap values while the
     * backend uses others, so the body's carrier is marked as unsure.
     */

    is_form = sg_is_multipart(content_type) || sg_is_urlencoded(content_type);
    one_carrier = (carriers & (carriers - 1)) == 0;

    body->in.unsure[SG_IN_JSON] = !one_carrier
                                  && (on_get
                                      || !sg_media_is(content_type,
                                                      "application/json"));
    body->in.unsure[SG_IN_FORM] = !one_carrier && (on_get || !is_form);

    body->content_type = content_type;
    body->reading = SG_READ_JSON;
    body->needed = sg_body_reads(body, SG_IN_JSON)
                   && !(is_form && sg_body_reads(body, SG_IN_FORM));
    body->given_up = false;

    sg_finder_init(&body->finder, &body->in, SG_IN_FORM, &body->scan.json);
    sg_json_scan_init(&body->scan.json, &sg_finder_json, &body->finder);

    return true;
}


static bool
sg_body_stopped(sg_body_t *body)
{
    if (body->in.violation.code != SG_PASSED) {
        return false;
    }

    body->given_up = true;
    body->in.object_end = 0;

    /*
     * A body that opened a JSON list or object is refused even if this reading
     * is not needed, since a lenient backend may parse past the error.
     */

    if (!body->needed
        && !(body->reading == SG_READ_JSON && body->scan.json.depth
             && sg_body_reads(body, SG_IN_JSON)))
    {
        return true;
    }

    if (body->reading == SG_READ_JSON) {
        return sg_inspection_fail(
            &body->in, SG_INVALID_BODY, NULL, SG_UNCHECKABLE " (at byte %zu).",
            body->scan.json.error, body->scan.json.offset);
    }

    return sg_inspection_fail(&body->in, SG_INVALID_BODY, NULL,
                              SG_UNCHECKABLE ".", body->scan.multipart.error);
}


static bool
sg_body_scan(sg_body_t *body, sg_str_t piece)
{
    switch (body->reading) {

    case SG_READ_JSON:
        return sg_json_scan(&body->scan.json, piece);

    case SG_READ_FORM:
        return sg_form_scan(&body->scan.form, piece);

    default:
        return sg_multipart_scan(&body->scan.multipart, piece);
    }
}


bool
sg_body_feed(sg_body_t *body, sg_str_t piece)
{
    return body->given_up || sg_body_scan(body, piece) || sg_body_stopped(body);
}


static bool
sg_body_scan_end(sg_body_t *body)
{
    switch (body->reading) {

    case SG_READ_JSON:
        return sg_json_scan_end(&body->scan.json)
               && sg_finder_json_end(&body->finder);

    case SG_READ_FORM:
        return sg_form_scan_end(&body->scan.form);

    default:
        return sg_multipart_end(&body->scan.multipart);
    }
}


bool
sg_body_next(sg_body_t *body)
{
    bool maybe_form;

    if (!body->given_up && !sg_body_scan_end(body) && !sg_body_stopped(body)) {
        return false;
    }

    /*
     * Valid JSON is read as a form too only if there is a reason to, since the
     * queries of the URLs in it would look like form fields.
     */

    maybe_form = body->given_up || sg_is_urlencoded(body->content_type)
                 || (sg_body_reads(body, SG_IN_FORM) && !body->needed);

    if (body->reading != SG_READ_JSON || !maybe_form) {
        body->reading = SG_READ_NO_MORE;
        return true;
    }

    body->finder.contested = body->needed;
    body->needed = sg_body_reads(body, SG_IN_FORM);
    body->given_up = false;

    if (!sg_is_multipart(body->content_type)) {
        body->reading = SG_READ_FORM;
        sg_form_scan_init(&body->scan.form, sg_finder_pair, &body->finder);
        return true;
    }

    body->reading = SG_READ_MULTIPART;

    return sg_multipart_init(&body->scan.multipart, body->content_type,
                             sg_finder_pair, &body->finder)
           || sg_body_stopped(body);
}
