#include "nginx_hooks/sg_tries.h"


#define sg_has_happened(time) ((time) != (ngx_msec_t) -1)


static sg_try_t
sg_try_of(ngx_http_request_t *r, ngx_http_upstream_state_t *state)
{
    sg_try_t try = { .server = *state->peer };

    if (sg_has_happened(state->response_time)) {
        try.time = state->response_time;
    }

    /* Without a header, the status is the one that nginx would answer with. */

    if (!sg_has_happened(state->header_time)) {
        try.timed_out = state->status == NGX_HTTP_GATEWAY_TIME_OUT
                        && sg_has_happened(state->connect_time);
        try.failed = state->status >= NGX_HTTP_BAD_GATEWAY && !try.timed_out;

        return try;
    }

    /* The state keeps the first status, which may be that of early hints. */

    try.status = state->status;

    if (try.status < NGX_HTTP_OK && r->upstream && r->upstream->state == state)
    {
        try.status = r->upstream->headers_in.status_n;
    }

    return try;
}


bool
sg_tries_next(ngx_http_request_t *r, ngx_uint_t *cursor, sg_try_t *try)
{
    ngx_array_t               *states = r->upstream_states;
    ngx_http_upstream_state_t *state;

    while (states && *cursor < states->nelts) {
        state = (ngx_http_upstream_state_t *) states->elts + (*cursor)++;

        /* A state without a server stands between two upstreams. */

        if (state->peer && state->peer->len) {
            *try = sg_try_of(r, state);
            return true;
        }
    }

    return false;
}
