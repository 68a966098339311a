#include "egress/sg_egress_request.h"

#include "egress/sg_egress_connect.h"
#include "egress/sg_egress_relay.h"
#include "store/egress/sg_egress_store.h"


static bool
sg_client_decode_ticket(sg_str_t credentials, sg_egress_ticket_t *ticket)
{
    u_char    text[SG_TICKET_LEN + 2];
    ngx_str_t decoded = { 0, text };
    ngx_str_t encoded = { credentials.len, (u_char *) credentials.data };

    return encoded.len <= ngx_base64_encoded_length(sizeof(ticket->text))
           && ngx_decode_base64(&decoded, &encoded) == NGX_OK
           && sg_ticket_parse(sg_view(decoded), ticket);
}


static sg_egress_code_e
sg_client_identify(sg_egress_t *e, sg_str_t credentials)
{
    sg_egress_code_e code;
    sg_address_t     client = sg_address_of(e->s->connection->sockaddr);

    if (sg_client_decode_ticket(credentials, &e->ticket)) {
        code = sg_egress_store_add_connection(&e->ticket, &client,
                                              sg_egress_allowed_connections());

        e->has_ticket = code != SG_EGRESS_TICKET_INVALID;
        e->counted_in_ticket = code == SG_EGRESS_PASSED;

        return code;
    }

    if (sg_cidrs_contain(&e->conf->from, &client)) {
        e->budget.limit = e->conf->limit;
        return SG_EGRESS_PASSED;
    }

    return credentials.len ? SG_EGRESS_TICKET_INVALID
                           : SG_EGRESS_TICKET_REQUIRED;
}


static sg_egress_code_e
sg_client_decide(sg_egress_t *e, sg_proxy_request_t *request)
{
    sg_egress_code_e code = sg_client_identify(e, request->credentials);

    if (code != SG_EGRESS_PASSED) {
        return code;
    }

    if (!sg_egress_port_is_open(e->conf, e->port)) {
        return SG_EGRESS_PORT_CLOSED;
    }

    if (sg_egress_store_denies(&request->host)
        || sg_egress_store_denies(&request->site))
    {
        return SG_EGRESS_TARGET_DENIED;
    }

    if (e->host_is_private && e->conf->allow.n == 0) {
        return SG_EGRESS_PRIVATE_ADDRESS;
    }

    return sg_egress_allowed_connections() ? SG_EGRESS_PASSED
                                           : SG_EGRESS_PROXY_BUSY;
}


/* Puts what the target gets first into the upload's buffer. */
static ngx_int_t
sg_client_begin_upload(sg_egress_t *e, sg_proxy_request_t *request,
                       sg_str_t rest)
{
    sg_egress_buffer_t *b = &e->flow[SG_UPLOAD].unsent;

    if (e->tunnel && rest.len == 0) {
        return NGX_OK;
    }

    if (!sg_egress_buffer_reserve(b)) {
        return NGX_ERROR;
    }

    if (!e->tunnel) {
        b->last = sg_proxy_request_write(b->last, request);
        e->body = request->body;
        e->awaits_continue = request->expects_continue && rest.len == 0;
        rest.len = sg_proxy_body_take(&e->body, rest);
    }

    b->last = sg_put(b->last, rest);

    return NGX_OK;
}


static void
sg_client_on_head(sg_egress_t *e, sg_str_t text, size_t length)
{
    const char        *fault;
    sg_egress_code_e   code;
    sg_proxy_request_t request;

    fault = sg_proxy_request_parse(sg_str(text.data, length), &request);

    if (fault) {
        sg_egress_refuse(e, SG_EGRESS_BAD_REQUEST, fault);
        return;
    }

    e->tunnel = request.tunnel;
    e->host = request.host;
    e->host_is_private = request.host_is_private;
    e->port = request.port;

    sg_egress_debug(e, "a request for %s port %ud, tunnel:%d", e->host.text,
                    e->port, e->tunnel);

    code = sg_client_decide(e, &request);

    if (code != SG_EGRESS_PASSED) {
        sg_egress_refuse(e, code, NULL);
        return;
    }

    if (sg_client_begin_upload(e, &request,
                               sg_str(text.data + length, text.len - length))
        != NGX_OK)
    {
        sg_egress_fail(e);
        return;
    }

    if (e->body.state == SG_BODY_MALFORMED) {
        sg_egress_refuse(e, SG_EGRESS_BAD_REQUEST, SG_MALFORMED_CHUNK);
        return;
    }

    sg_egress_buffer_release(&e->head);
    e->searched = 0;

    sg_egress_connect(e);
}


/* Returns false if the head needs more bytes, and else goes on with it. */
static bool
sg_client_judge_head(sg_egress_t *e)
{
    sg_str_t text = sg_egress_buffer_text(&e->head);
    size_t   length = sg_proxy_head_length(text, e->searched);

    e->searched = text.len;

    if (length == 0 && text.len < SG_PROXY_HEAD_MAX
        && sg_proxy_may_be_request(text))
    {
        return false;
    }

    ngx_reusable_connection(e->s->connection, 0);

    if (length) {
        sg_client_on_head(e, text, length);

    } else if (text.len == SG_PROXY_HEAD_MAX) {
        sg_egress_refuse(e, SG_EGRESS_HEAD_TOO_LARGE, NULL);

    } else {
        sg_egress_refuse(e, SG_EGRESS_BAD_REQUEST,
                         "This is an HTTP proxy, and that is not HTTP.");
    }

    return true;
}


static void
sg_client_read(sg_egress_t *e)
{
    ssize_t             n;
    ngx_connection_t   *c = e->s->connection;
    sg_egress_buffer_t *b = &e->head;

    while (c->read->ready) {
        if (!sg_egress_buffer_reserve(b)) {
            sg_egress_fail(e);
            return;
        }

        n = c->recv(c, b->last, SG_PROXY_HEAD_MAX - sg_egress_buffer_len(b));

        if (n == NGX_AGAIN) {
            break;
        }

        if (n == NGX_ERROR || (n == 0 && sg_egress_buffer_len(b) == 0)) {
            sg_egress_end(e);
            return;
        }

        if (n == 0) {
            sg_egress_refuse(e, SG_EGRESS_BAD_REQUEST,
                             "The request ends within its head.");
            return;
        }

        b->last += n;
        e->s->received += n;

        if (sg_client_judge_head(e)) {
            return;
        }
    }

    if (sg_egress_buffer_len(b) == 0) {
        sg_egress_buffer_release(b);
    }

    if (ngx_handle_read_event(c->read, 0) != NGX_OK) {
        sg_egress_fail(e);
    }
}


static void
sg_client_on_timeout(sg_egress_t *e)
{
    sg_egress_refuse(e, SG_EGRESS_HEAD_TIMEOUT, NULL);
}


void
sg_egress_handler(ngx_stream_session_t *s)
{
    sg_egress_t      *e;
    ngx_connection_t *c = s->connection;

    if (c->type != SOCK_STREAM || c->buffer) {
        ngx_log_error(NGX_LOG_ERR, c->log, 0,
                      "scrapegate: \"scrapegate_egress\" cannot be used with "
                      "\"udp\" or \"ssl_preread\"");
        ngx_stream_finalize_session(s, NGX_STREAM_INTERNAL_SERVER_ERROR);
        return;
    }

    e = sg_egress_create(s, sg_egress_stop);
    if (e == NULL) {
        ngx_stream_finalize_session(s, NGX_STREAM_INTERNAL_SERVER_ERROR);
        return;
    }

    c->log->action = "serving as the egress proxy";

    /* Until its head has come, nginx may close it to take another client. */

    ngx_reusable_connection(c, 1);

    e->on_event = sg_client_read;
    sg_egress_set_timeout(e, sg_egress_short_timeout(e), sg_client_on_timeout);

    sg_client_read(e);
}
