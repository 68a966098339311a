#include "egress/sg_egress_relay.h"

#include "store/egress/sg_egress_store.h"


/* After so many reads of one socket, other connections get their turn. */
#define SG_RELAY_READS 16

#define SG_MAX_INTERIM_RESPONSES 10

#define SG_TUNNEL_IS_OPEN "HTTP/1.1 200 Connection established\r\n\r\n"


_Static_assert(SG_EGRESS_BUFFER_SIZE
                   >= SG_PROXY_HEAD_MAX + SG_PROXY_HEAD_GROWTH,
               "a head is written into a buffer without a check for room");

static void sg_relay_run(sg_egress_t *e);


/*
 * The target is gone, and the client gets what is left in the download's buffer.
 * Its socket is then read to its end, because closing it with unread bytes would
 * reset it, and the client might lose that answer.
 */
static void
sg_relay_finish(sg_egress_t *e)
{
    sg_egress_drop_target(e);

    e->on_event = sg_relay_run;
    sg_egress_set_timeout(e, sg_egress_short_timeout(e), sg_egress_end);
}


static ngx_int_t
sg_relay_put_refusal(sg_egress_t *e, sg_egress_code_e code, const char *detail)
{
    sg_egress_buffer_t        *b = &e->flow[SG_DOWNLOAD].unsent;
    const sg_egress_refusal_t *refusal = sg_egress_refusal(code);

    ngx_reusable_connection(e->s->connection, 0);
    sg_egress_set_status(e, code);

    if (e->has_ticket) {
        sg_egress_store_note_refusal(&e->ticket, code);
    }

    /* The buffer may have an interim response, which leaves room for this. */

    if (!e->answered) {
        if (!sg_egress_buffer_reserve(b)) {
            return NGX_ERROR;
        }

        detail = detail ? detail : refusal->message;

        b->last = ngx_slprintf(
            b->last, b->start + SG_EGRESS_BUFFER_SIZE,
            "HTTP/1.1 %ud %s" CRLF "X-Scrapegate-Error: %s" CRLF "%s"
            "Content-Type: text/plain" CRLF "Content-Length: %uz" CRLF
            "Connection: close" CRLF CRLF "%s\n",
            refusal->status, refusal->phrase, refusal->code,
            refusal->status == 407
                ? "Proxy-Authenticate: Basic realm=\"scrapegate\"" CRLF
                : "",
            ngx_strlen(detail) + 1, detail);

        e->answered = 1;
    }

    sg_relay_finish(e);

    return NGX_OK;
}


/* Why no more bytes may pass: the limit, or else the scrape's end. */
static sg_egress_code_e
sg_relay_cut_code(sg_egress_t *e)
{
    return e->status == SG_EGRESS_PASSED ? SG_EGRESS_TICKET_INVALID : e->status;
}


static ngx_int_t
sg_relay_cut(sg_egress_t *e)
{
    if (e->answered) {
        sg_relay_finish(e);
        return NGX_OK;
    }

    return sg_relay_put_refusal(e, sg_relay_cut_code(e), NULL);
}


/*
 * Moves the response's head to the download's buffer, which must be empty.
 * Returns NGX_AGAIN if it needs more bytes.
 */
static ngx_int_t
sg_relay_pass_head(sg_egress_t *e)
{
    unsigned            status;
    sg_str_t            head = sg_egress_buffer_text(&e->head), rest = head;
    sg_egress_buffer_t *b = &e->flow[SG_DOWNLOAD].unsent;

    head.len = sg_proxy_head_length(rest, e->searched);
    e->searched = head.len ? 0 : rest.len;

    if (head.len == 0 && rest.len < SG_PROXY_HEAD_MAX
        && sg_proxy_may_be_response(rest))
    {
        return NGX_AGAIN;
    }

    /* Neither is an upgrade passed on, nor may a target speak for the proxy. */

    status = sg_proxy_response_status(head);

    if (status == 0 || status == 101 || status == 407
        || (status < 200 && e->interim_responses++ == SG_MAX_INTERIM_RESPONSES))
    {
        return sg_relay_put_refusal(e, SG_EGRESS_BAD_RESPONSE, NULL);
    }

    if (!sg_egress_buffer_reserve(b)) {
        return NGX_ERROR;
    }

    b->last = sg_proxy_response_write(b->last, head);
    rest = sg_str(rest.data + head.len, rest.len - head.len);

    if (status < 200) {
        e->awaits_continue &= status != 100;
        e->head.last = ngx_movemem(e->head.pos, rest.data, rest.len);
        return NGX_OK;
    }

    b->last = sg_put(b->last, rest);
    e->answered = 1;

    /* What such a client sends next may be another request, with its ticket. */

    if (e->awaits_continue) {
        e->body.state = SG_BODY_ENDED;
    }

    sg_egress_buffer_release(&e->head);

    return NGX_OK;
}


static ngx_int_t
sg_relay_on_end(sg_egress_t *e, sg_direction_e direction)
{
    sg_egress_debug(e, "the %s has ended",
                    direction == SG_UPLOAD ? "upload" : "download");

    e->flow[direction].from = NULL;

    if (direction == SG_DOWNLOAD && !e->answered) {
        return sg_relay_put_refusal(e, SG_EGRESS_BAD_RESPONSE, NULL);
    }

    if (direction == SG_DOWNLOAD && !e->tunnel) {
        sg_relay_finish(e);

    } else if (e->peer) {
        sg_egress_set_timeout(e, sg_egress_short_timeout(e), e->on_timeout);
    }

    return NGX_OK;
}


/* Takes the n bytes that have come after b->last, or drops them. */
static ngx_int_t
sg_relay_on_bytes(sg_egress_t *e, sg_direction_e direction,
                  sg_egress_buffer_t *b, size_t n)
{
    bool goes_on;

    if (direction == SG_UPLOAD) {
        e->s->received += (off_t) n;

        if (e->flow[SG_UPLOAD].to == NULL) {
            return NGX_OK;
        }

        if (!e->tunnel) {
            e->awaits_continue = 0;
            n = sg_proxy_body_take(&e->body, sg_str(b->last, n));

            if (e->body.state == SG_BODY_MALFORMED) {
                return sg_relay_put_refusal(e, SG_EGRESS_BAD_REQUEST,
                                            SG_MALFORMED_CHUNK);
            }
        }
    }

    goes_on = sg_egress_take(e, direction, &n);
    b->last += n;

    if (goes_on) {
        return NGX_OK;
    }

    /* The bytes that still fit may complete the head. */

    if (b == &e->head && sg_relay_pass_head(e) == NGX_ERROR) {
        return NGX_ERROR;
    }

    return sg_relay_cut(e);
}


/* This and the next return NGX_AGAIN if the flow must wait for an event. */
static ngx_int_t
sg_flow_read(sg_egress_t *e, sg_direction_e direction)
{
    ssize_t             n;
    ngx_int_t           rc;
    size_t              room = SG_EGRESS_BUFFER_SIZE;
    ngx_connection_t   *from = e->flow[direction].from;
    sg_egress_buffer_t *b = &e->flow[direction].unsent;

    if (direction == SG_DOWNLOAD && !e->answered) {
        b = &e->head;

        if (b->start && (rc = sg_relay_pass_head(e)) != NGX_AGAIN) {
            return rc;
        }

        room = SG_PROXY_HEAD_MAX - sg_egress_buffer_len(b);
    }

    if (!from->read->ready) {
        return NGX_AGAIN;
    }

    if (!sg_egress_buffer_reserve(b)) {
        return NGX_ERROR;
    }

    n = from->recv(from, b->last, room);

    if (n == NGX_AGAIN) {
        return NGX_AGAIN;
    }

    return n > 0 ? sg_relay_on_bytes(e, direction, b, n)
                 : sg_relay_on_end(e, direction);
}


static ngx_int_t
sg_flow_send(sg_egress_t *e, sg_flow_t *flow)
{
    ssize_t             n;
    sg_egress_buffer_t *b = &flow->unsent;

    if (sg_egress_buffer_len(b)) {
        if (!flow->to->write->ready) {
            return NGX_AGAIN;
        }

        n = flow->to->send(flow->to, b->pos, sg_egress_buffer_len(b));

        if (n == NGX_AGAIN) {
            return NGX_AGAIN;
        }

        if (n == NGX_ERROR && flow->to != e->peer) {
            return NGX_ABORT;
        }

        /* A target that takes no more of an upload may still have answered. */

        if (n == NGX_ERROR) {
            flow->to = NULL;
            n = (ssize_t) sg_egress_buffer_len(b);
        }

        b->pos += n;
        sg_egress_note_progress(e);

        if (b->pos < b->last) {
            return NGX_AGAIN;
        }
    }

    sg_egress_buffer_release(b);

    if (flow->from == NULL && flow->to) {
        (void) ngx_shutdown_socket(flow->to->fd, NGX_WRITE_SHUTDOWN);
        flow->to = NULL;
    }

    return NGX_OK;
}


/* Returns NGX_ABORT if the client is gone, or else NGX_OK or NGX_ERROR. */
static ngx_int_t
sg_flow_run(sg_egress_t *e, sg_direction_e direction)
{
    ngx_int_t  rc;
    ngx_uint_t reads = 0;
    sg_flow_t *flow = &e->flow[direction];

    while ((rc = sg_flow_send(e, flow)) == NGX_OK && flow->from) {
        if (reads++ == SG_RELAY_READS) {
            ngx_post_event(flow->from->read, &ngx_posted_next_events);
            break;
        }

        rc = sg_flow_read(e, direction);
        if (rc != NGX_OK) {
            break;
        }
    }

    if (sg_egress_buffer_len(&flow->unsent) == 0) {
        sg_egress_buffer_release(&flow->unsent);
    }

    if (sg_egress_buffer_len(&e->head) == 0) {
        sg_egress_buffer_release(&e->head);
    }

    return rc == NGX_AGAIN ? NGX_OK : rc;
}


static ngx_int_t
sg_relay_await(ngx_connection_t *c)
{
    if (c == NULL) {
        return NGX_OK;
    }

    if (ngx_handle_read_event(c->read, c->read->eof ? NGX_CLOSE_EVENT : 0)
        != NGX_OK)
    {
        return NGX_ERROR;
    }

    return ngx_handle_write_event(c->write, 0);
}


/* The upload goes first, since it may leave a refusal for the download. */
static void
sg_relay_run(sg_egress_t *e)
{
    ngx_int_t         rc;
    ngx_connection_t *c = e->s->connection;
    sg_flow_t        *up = &e->flow[SG_UPLOAD], *down = &e->flow[SG_DOWNLOAD];

    rc = sg_flow_run(e, SG_UPLOAD);

    if (rc == NGX_OK) {
        rc = sg_flow_run(e, SG_DOWNLOAD);
    }

    /* If the download has dropped the target, the upload waits for it no more. */

    if (rc == NGX_OK && e->peer == NULL) {
        rc = sg_flow_run(e, SG_UPLOAD);
    }

    if (rc == NGX_ABORT || c->read->error
        || (up->from == NULL && up->to == NULL && down->to == NULL))
    {
        sg_egress_end(e);
        return;
    }

    if (rc != NGX_OK || sg_relay_await(c) != NGX_OK
        || sg_relay_await(e->peer) != NGX_OK)
    {
        sg_egress_fail(e);
        return;
    }

    if (e->peer == NULL && down->to == NULL) {
        ngx_reusable_connection(c, 1);
    }
}


static void
sg_relay_on_timeout(sg_egress_t *e)
{
    if (e->answered) {
        sg_egress_end(e);

    } else {
        sg_egress_refuse(e, SG_EGRESS_TARGET_TIMEOUT, NULL);
    }
}


void
sg_egress_relay(sg_egress_t *e)
{
    bool       goes_on;
    sg_flow_t *up = &e->flow[SG_UPLOAD], *down = &e->flow[SG_DOWNLOAD];
    size_t     n = sg_egress_buffer_len(&up->unsent);

    up->to = down->from = e->peer;

    e->on_event = sg_relay_run;
    sg_egress_set_status(e, SG_EGRESS_PASSED);
    sg_egress_set_timeout(e, e->conf->timeout, sg_relay_on_timeout);

    goes_on = sg_egress_take(e, SG_UPLOAD, &n);

    if (!goes_on && sg_relay_cut(e) != NGX_OK) {
        sg_egress_fail(e);
        return;
    }

    if (goes_on && e->tunnel) {
        if (!sg_egress_buffer_reserve(&down->unsent)) {
            sg_egress_fail(e);
            return;
        }

        down->unsent.last = sg_put(down->unsent.last,
                                   sg_literal(SG_TUNNEL_IS_OPEN));
        e->answered = 1;
    }

    sg_relay_run(e);
}


void
sg_egress_stop(sg_egress_t *e)
{
    if (e->answered) {
        sg_egress_end(e);

    } else {
        sg_egress_refuse(e, sg_relay_cut_code(e), NULL);
    }
}


void
sg_egress_refuse(sg_egress_t *e, sg_egress_code_e code, const char *detail)
{
    if (sg_relay_put_refusal(e, code, detail) != NGX_OK) {
        sg_egress_fail(e);
        return;
    }

    sg_relay_run(e);
}
