#include "redis/sg_probe.h"

#include "core/base/sg_digest.h"
#include "nginx_hooks/sg_debug.h"


/*
 * The write changes nothing, but a replica or a full Redis refuses it.  Its key
 * is declared, since some hosted servers refuse a script that has none.
 */
void
sg_probe_command(sg_redis_conf_t *conf, sg_role_e role, sg_str_t tag,
                 sg_command_t *cmd)
{
    if (role != SG_ROLE_DATA) {
        sg_command_init(cmd, sg_literal("PING"));
        return;
    }

    sg_command_init(cmd, sg_literal("EVAL"));
    sg_command_add(
        cmd,
        sg_literal("local set = redis.pcall('SET', KEYS[1], '', 'XX') "
                   "local time = redis.call('TIME') "
                   "local info = redis.pcall('INFO', 'server') "
                   "return { time[1], time[2], set and set.err or '', "
                   "info.err and '' or info:match('run_id:(%x+)') or '' }"));
    sg_command_number(cmd, 1);
    sg_command_printf(cmd, "%V:{%V}:v1:probe", &conf->prefix, &tag);
}


/*
 * If memory runs out, a command is missing, so the greeting times out and the
 * link reconnects.
 */
ngx_uint_t
sg_probe_greet(sg_redis_conf_t *conf, sg_role_e role, sg_str_t tag,
               sg_output_t *out)
{
    bool         own = role == SG_ROLE_SENTINEL && conf->sentinel_password.len;
    ngx_uint_t   n;
    sg_command_t cmd;

    n = 1;

    if (own || conf->password.len) {
        sg_command_init(&cmd, sg_literal("AUTH"));

        if (!own && conf->user.len) {
            sg_command_add(&cmd, sg_view(conf->user));
        }

        sg_command_add(&cmd, own ? sg_view(conf->sentinel_password)
                                 : sg_view(conf->password));
        (void) sg_command_append(&cmd, out);
        n++;
    }

    if (conf->db && role == SG_ROLE_DATA) {
        sg_command_init(&cmd, sg_literal("SELECT"));
        sg_command_number(&cmd, conf->db);
        (void) sg_command_append(&cmd, out);
        n++;
    }

    if (conf->cluster && role == SG_ROLE_DATA) {
        sg_command_init(&cmd, sg_literal("TIME"));
        (void) sg_command_append(&cmd, out);
        n++;
    }

    sg_probe_command(conf, role, tag, &cmd);
    (void) sg_command_append(&cmd, out);

    return n;
}


bool
sg_probe_is_redirected(sg_probe_t *probe, sg_redis_conf_t *conf,
                       const char *error)
{
    if (!conf->cluster || !sg_error_is_redirection(error)) {
        return false;
    }

    sg_debug(ngx_cycle->log, "redis probe: %s", error);

    probe->tag++;

    return true;
}


/* Redis read its clock after "asked", which makes the offset an upper bound. */
void
sg_probe_read_time(sg_probe_t *probe, const redisReply *time, uint64_t asked)
{
    probe->clock_offset = strtoull(time->element[0]->str, NULL, 10) * 1000
                          + strtoull(time->element[1]->str, NULL, 10) / 1000 + 1
                          - asked;
}


const char *
sg_probe_read(sg_probe_t *probe, sg_redis_conf_t *conf, sg_role_e role,
              redisReply *reply, uint64_t asked)
{
    char *error;

    if (reply->type == REDIS_REPLY_ERROR) {
        return sg_probe_is_redirected(probe, conf, reply->str) ? NULL
                                                               : reply->str;
    }

    if (role != SG_ROLE_DATA) {
        return NULL;
    }

    if (!sg_reply_has_strings(reply, 4)) {
        return "an unexpected reply";
    }

    sg_probe_read_time(probe, reply, asked);

    /* Redis 6.2 ends the error with a line break, which a log must not get. */

    error = reply->element[2]->str;
    error[strcspn(error, "\r\n")] = '\0';

    return sg_error_is_outage(error) ? error : NULL;
}


bool
sg_probe_is_other_server(sg_probe_t *probe, const redisReply *reply)
{
    uint64_t before = probe->server;
    sg_str_t id = sg_literal("");

    if (sg_reply_has_strings(reply, 4)) {
        id = sg_str(reply->element[3]->str, reply->element[3]->len);
    }

    probe->server = sg_fingerprint(0, id);

    return before && (probe->server != before || id.len == 0);
}
