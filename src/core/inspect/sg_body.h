/*
 * Takes an inspection through a query and a body.  A body is read as JSON
 * first, and once more as a form if any backend might take it for one.  In a
 * reading that no rule depends on, a mistake only ends that reading.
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
    bool            needed;   /* a rule depends on this reading */
    bool            given_up; /* on this reading: the rest need not be fed */

    union {
        sg_json_scan_t json;
        sg_form_scan_t form;
        sg_multipart_t multipart;
    } scan;
} sg_body_t;


/*
 * After sg_inspection_init(): the query, then, if there is a body, begin; and
 * until "reading" is SG_READ_NO_MORE, feed all of the body and call next.
 * "obstacle" is why the bytes cannot be read as they are, or NULL.
 * All return false once there is a violation.
 */
bool sg_body_query(sg_body_t *body, sg_str_t query);
bool sg_body_begin(sg_body_t *body, sg_str_t content_type, bool on_get,
                   const char *obstacle);
bool sg_body_feed(sg_body_t *body, sg_str_t piece);
bool sg_body_next(sg_body_t *body);

#endif
