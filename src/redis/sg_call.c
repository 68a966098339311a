#include "redis/sg_call.h"

#include <ngx_sha1.h>


static bool
sg_call_time(sg_output_t *out)
{
    sg_command_t cmd;

    sg_command_init(&cmd, sg_literal("TIME"));

    return sg_command_append(&cmd, out) == NGX_OK;
}


/* If memory runs out, a reply stays away and the link tries again. */
ngx_uint_t
sg_call_greet(sg_redis_conf_t *conf, sg_output_t *out)
{
    ngx_uint_t   n;
    sg_command_t cmd;

    n = 1;

    if (conf->password.len) {
        sg_command_init(&cmd, sg_literal("AUTH"));

        if (conf->user.len) {
            sg_command_add(&cmd, sg_view(conf->user));
        }

        sg_command_add(&cmd, sg_view(conf->password));
        (void) sg_command_append(&cmd, out);
        n++;
    }

    if (conf->db) {
        sg_command_init(&cmd, sg_literal("SELECT"));
        sg_command_number(&cmd, conf->db);
        (void) sg_command_append(&cmd, out);
        n++;
    }

    (void) sg_call_time(out);

    return n;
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


bool
sg_call_write(sg_redis_call_t *call, sg_socket_t *s, uint64_t deadline)
{
    u_char       nkeys[NGX_INT_T_LEN];
    sg_script_t *script = call->script;
    sg_command_t cmd;

    if (script == NULL) {
        return sg_call_time(&s->out);
    }

    if (call->ordered || script->loaded_on != s->id) {
        sg_command_init(&cmd, sg_literal("EVAL"));
        sg_command_add(&cmd, sg_cstr(script->source));

    } else {
        sg_command_init(&cmd, sg_literal("EVALSHA"));
        sg_command_add(&cmd, sg_script_sha1(script));
    }

    sg_command_add(&cmd, sg_str(nkeys, 1));

    if (!call->encode(call, &cmd)) {
        return false;
    }

    cmd.argvlen[2] = ngx_sprintf(nkeys, "%ui", cmd.nkeys) - nkeys;
    sg_command_number(&cmd, deadline);

    if (sg_command_append(&cmd, &s->out) != NGX_OK) {
        return false;
    }

    script->loaded_on = s->id;
    call->sent = true;

    return true;
}


bool
sg_reply_has_integers(const redisReply *reply, size_t n)
{
    size_t i;

    if (reply == NULL || reply->type != REDIS_REPLY_ARRAY
        || reply->elements < n) {
        return false;
    }

    for (i = 0; i < n; i++) {
        if (reply->element[i]->type != REDIS_REPLY_INTEGER) {
            return false;
        }
    }

    return true;
}
