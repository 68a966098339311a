#include "gate/response/sg_input_answer.h"

#include "gate/request/sg_header.h"


/* A backend that is up takes a connection within so many ms. */
#define SG_TIME_TO_CONNECT 1000


static void
sg_input_answer_drop(ngx_list_t *fields)
{
    static const char *const names[] = { SG_JOB_STATUS_HEADER,
                                         SG_JOB_WAIT_HEADER,
                                         SG_JOB_COST_HEADER };

    size_t i;

    for (i = 0; i < sg_countof(names); i++) {
        sg_header_remove_from(fields, names[i]);
    }
}


sg_code_e
sg_input_answer_judge(sg_request_t *req)
{
    if (req->refused || !sg_upstream_is_unreached(req->r)) {
        return SG_PASSED;
    }

    sg_request_debug(req, "no server has been sent the input");

    return sg_upstream_status(req->r) == NGX_HTTP_GATEWAY_TIME_OUT
               ? SG_UPSTREAM_TIMEOUT
               : SG_UPSTREAM_UNAVAILABLE;
}


/*
 * An input that sets itself such a deadline may never get a connection, however
 * well the backend is.  It would wait for ever.
 */
static bool
sg_input_has_no_time(sg_request_t *req)
{
    return req->params && req->params->deadline > 0
           && req->params->deadline < SG_TIME_TO_CONNECT;
}


static bool
sg_input_must_wait(sg_request_t *req)
{
    if (!req->refused || !sg_request_is_batch_input(req)) {
        return false;
    }

    switch (req->status) {

    case SG_UPSTREAM_UNAVAILABLE:
        return sg_upstream_is_unreached(req->r);

    case SG_UPSTREAM_TIMEOUT:
        return sg_upstream_is_unreached(req->r) && !sg_input_has_no_time(req);

    case SG_CREDITS_EXHAUSTED:
        return req->claims->admission.verdict.credits_reserved;

    default:
        return false;
    }
}


ngx_int_t
sg_input_answer_add_headers(sg_request_t *req)
{
    ngx_list_t *headers = &req->r->headers_out.headers;
    sg_code_e   code = req->refused ? req->status : SG_PASSED;

    sg_input_answer_drop(headers);

    if (sg_input_must_wait(req)) {
        sg_request_debug(req, "the input must wait");

        if (sg_header_add(headers, SG_JOB_WAIT_HEADER, sg_literal("true"))
            != NGX_OK) {
            return NGX_ERROR;
        }
    }

    if (sg_header_set_number(req->r, SG_JOB_COST_HEADER,
                             req->has_reservation ? req->charge : 0)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    return sg_header_add(headers, SG_JOB_STATUS_HEADER,
                         sg_cstr(sg_refusals[code].code));
}


void
sg_input_answer_drop_trailers(sg_request_t *req)
{
    sg_input_answer_drop(&req->r->headers_out.trailers);
}
