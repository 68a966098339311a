#include "redis/sg_call.h"

#include <ngx_sha1.h>

#include "nginx_hooks/sg_debug.h"
#include "os/sg_clock.h"


#define SG_MAX_BATCHED 64


bool
sg_error_is_redirection(const char *error)
{
    return ngx_strncmp(error, "MOVED ", 6) == 0
           || ngx_strncmp(error, "ASK ", 4) == 0;
}


bool
sg_error_is_outage(const char *error)
{
    static const char *const signs[] = {
        "READONLY ",    "LOADING ",        "OOM ",        "MISCONF ",
        "BUSY ",        "MASTERDOWN ",     "NOREPLICAS ", "NOAUTH ",
        "CLUSTERDOWN ", "cluster is down",
    };

    size_t i;

    for (i = 0; i < sg_countof(signs); i++) {
        if (ngx_strstr(error, signs[i])) {
            return true;
        }
    }

    return false;
}


static sg_str_t
sg_script_sha1(sg_script_t *script)
{
    u_char     digest[20];
    ngx_sha1_t sha1;

    if (script->sha1[0] == '\0') {
        ngx_sha1_init(&sha1);
        ngx_sha1_update(&sha1, script->source, ngx_strlen(script->source));
        ngx_sha1_final(digest, &sha1);
        ngx_hex_dump(script->sha1, digest, sizeof(digest));
    }

    return sg_str(script->sha1, sizeof(script->sha1));
}


static bool
sg_script_is_loaded(sg_script_t *script, sg_socket_t *s)
{
    static uint64_t next = 1;

    if (script->bit == 0) {
        script->bit = next;
        next <<= 1;
    }

    return s->scripts & script->bit;
}


static sg_script_t *
sg_script_choose(sg_script_t *script, ngx_uint_t features)
{
    sg_script_t *variant;

    for (variant = script->variants; variant && variant->source; variant++) {
        if ((variant->features & features) == features) {
            return variant;
        }
    }

    return script;
}


/*
 * Whether a call can be batched with the one before it.  While a cluster moves
 * a slot, a script cannot recreate a key that it has just emptied.  So in a
 * cluster, only calls with the same "encode" are batched.
 */
static bool
sg_call_joins(const sg_redis_call_t *call, const sg_redis_call_t *before,
              bool cluster)
{
    return call->script && call->script->multi_op
           && call->script == before->script && call->slot == before->slot
           && !call->asking && !before->asking
           && (!cluster || call->encode == before->encode);
}


static bool
sg_call_write_script(sg_redis_call_t *first, sg_command_t *cmd, sg_socket_t *s)
{
    sg_str_t     verb, body;
    sg_script_t *script = sg_script_choose(first->script, cmd->features);
    bool         loaded = sg_script_is_loaded(script, s) && !first->ordered;

    if (first->script->multi_op) {
        sg_command_add(cmd, sg_literal(""));

    } else {
        sg_command_number(cmd, first->deadline);
    }

    verb = loaded ? sg_literal("EVALSHA") : sg_literal("EVAL");
    body = loaded ? sg_script_sha1(script) : sg_cstr(script->source);

    if (sg_command_append_script(cmd, verb, body, &s->out) != NGX_OK) {
        return false;
    }

    s->scripts |= script->bit;

    return true;
}


static bool
sg_call_write(sg_redis_call_t *first, sg_command_t *cmd, sg_socket_t *s)
{
    static const char asking[] = "*1" CRLF "$6" CRLF "ASKING" CRLF;

    bool   written;
    size_t start = s->out.len;

    if (first->asking && !sg_output_add(&s->out, sg_literal(asking))) {
        return false;
    }

    if (first->script && cmd->instead.len == 0) {
        written = sg_call_write_script(first, cmd, s);

    } else {
        written = sg_command_append(cmd, &s->out) == NGX_OK;
    }

    if (!written) {
        s->out.len = start;
    }

    return written;
}


void
sg_calls_write(ngx_queue_t *waiting, sg_socket_t *s, uint64_t timeout,
               ngx_queue_t *sent, ngx_queue_t *unsent)
{
    bool             written;
    size_t           i, n = 0;
    sg_command_t     cmd;
    sg_redis_call_t *call, *batch[SG_MAX_BATCHED];

    sg_command_init(&cmd, sg_literal(""));

    do {
        call = sg_call_of(ngx_queue_head(waiting));
        ngx_queue_remove(&call->queue);
        call->deadline = call->started + timeout;

        if (call->encode(call, &cmd)) {
            batch[n++] = call;

        } else {
            ngx_queue_insert_tail(unsent, &call->queue);
        }

    } while (n < SG_MAX_BATCHED && cmd.instead.len == 0
             && !ngx_queue_empty(waiting)
             && sg_call_joins(sg_call_of(ngx_queue_head(waiting)), call,
                              s->conf->cluster));

    written = n && sg_call_write(batch[0], &cmd, s);

    for (i = 0; i < n; i++) {
        batch[i]->sent = written;
        batch[i]->calls = n - i;
        batch[i]->replies = i ? 0 : 1 + batch[0]->asking;
        ngx_queue_insert_tail((written ? sent : unsent), &batch[i]->queue);
    }
}


const char *
sg_call_name(const sg_redis_call_t *call)
{
    return call->script ? call->script->name : "command";
}


void
sg_call_end(sg_redis_call_t *call, redisReply *reply, const char *outcome)
{
    /* Heartbeats and discovery's calls would flood the log. */

    if (call->submitted) {
        sg_debug(ngx_cycle->log, "redis call %p %s %s after %uL ms", call,
                 sg_call_name(call), outcome, sg_now() - call->submitted);
    }

    call->done(call, reply);
}


void
sg_call_free(sg_redis_call_t *call, redisReply *reply)
{
    ngx_free(call);
}


static bool
sg_reply_has(const redisReply *reply, size_t n, int type)
{
    size_t i;

    if (reply == NULL || reply->type != REDIS_REPLY_ARRAY
        || reply->elements < n) {
        return false;
    }

    for (i = 0; i < n; i++) {
        if (reply->element[i]->type != type) {
            return false;
        }
    }

    return true;
}


bool
sg_reply_has_integers(const redisReply *reply, size_t n)
{
    return sg_reply_has(reply, n, REDIS_REPLY_INTEGER);
}


bool
sg_reply_has_strings(const redisReply *reply, size_t n)
{
    return sg_reply_has(reply, n, REDIS_REPLY_STRING);
}


bool
sg_reply_endpoint(const redisReply *reply, const sg_endpoint_t *from,
                  sg_endpoint_t *endpoint)
{
    sg_str_t    name;
    ngx_int_t   number;
    redisReply *host, *port;

    if (reply->type != REDIS_REPLY_ARRAY || reply->elements < 2) {
        return false;
    }

    host = reply->element[0];
    port = reply->element[1];
    name = host->type == REDIS_REPLY_STRING ? sg_str(host->str, host->len)
                                            : sg_literal("");

    if (name.len == 0 && from) {
        name = sg_cstr(from->host);
    }

    if (port->type == REDIS_REPLY_STRING) {
        number = ngx_atoi((u_char *) port->str, port->len);

    } else {
        number = port->integer;
    }

    return sg_endpoint_set(endpoint, name, number) && endpoint->port;
}
