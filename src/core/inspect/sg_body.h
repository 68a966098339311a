/*
 * Runs an inspection over a request's query and body.
 *
 * The gate cannot know how the backend will parse a body.  So it reads the body
 * as JSON first, and a second time as a form if some backend might take it for
 * one.  A syntax error refuses the request only if a rule depends on that
 * reading; otherwise it just ends the reading.
 */

#ifndef SG_BODY_H
#define SG_BODY_H

#include "core/inspect/sg_finder.h"
#include "core/inspect/sg_multipart.h"


typedef enum {
    SG_READ_JSON,
    SG_READ_FORM,
    SG_READ_MULTIPART,
    SG_READ_NO_MORE
} sg_reading_e;

typedef struct {
    sg_inspection_t in;
    sg_finder_t     finder;
    sg_str_t        content_type;
    sg_reading_e    reading;
    bool            needed; /* a rule depends on this reading */
    bool given_up; /* this reading has failed: no need to feed the rest */

    union {
        sg_json_scan_t json;
        sg_form_scan_t form;
        sg_multipart_t multipart;
    } scan;
} sg_body_t;


/*
 * After sg_inspection_init(), call sg_body_query().  If there is a body, call
 * sg_body_begin(); then, until "reading" is SG_READ_NO_MORE, feed the whole
 * body and call sg_body_next().
 *
 * "obstacle" says why the bytes cannot be read as they are, or is NULL.  All
 * four return false once there is a violation.
 */
bool sg_body_query(sg_body_t *body, sg_str_t query);
bool sg_body_begin(sg_body_t *body, sg_str_t content_type, bool on_get,
                   const char *obstacle);
bool sg_body_feed(sg_body_t *body, sg_str_t piece);
bool sg_body_next(sg_body_t *body);

#endif
