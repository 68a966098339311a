#include "store/penalties/sg_pauses.h"

#include "nginx_hooks/sg_debug.h"
#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_PAUSE_KEYS "cuts cuts:ends pauses"

/*
 * The hosts whose names a node keeps for each workspace, when it has no Redis.
 */
#define SG_NAMES_KEPT 100


typedef struct {
    sg_redis_call_t call;
    sg_host_t       host;
    size_t          workspace_len;
    u_char          workspace[SG_ID_MAX];
} sg_cut_call_t;


/*
 * A host's entries in the table: number 0 is its pause, and 1 to N are its last
 * cuts, in any order.  A pause has a count of 2 and a cut of 1, so that a full
 * table drops cuts first.
 */
#define sg_pause_name(workspace, host, number)                                 \
    ((sg_name_t){ (workspace)->fingerprint ^ (host), (number) })


static sg_script_t sg_cut_script = { SG_SCRIPT_CUT };

static sg_script_t sg_pauses_script = { SG_SCRIPT_PAUSES };


uint64_t
sg_pauses_left(const sg_workspace_t *workspace, const sg_hosts_t *hosts,
               uint64_t now)
{
    size_t      i;
    uint64_t    end = now;
    sg_window_t pause;

    for (i = 0; i < hosts->n && sg_node.zone->pauses_until > now; i++) {
        pause = sg_table_get(&sg_node.zone->pauses,
                             sg_pause_name(workspace, hosts->fingerprint[i], 0),
                             now);
        end = ngx_max(end, pause.expires);
    }

    return end - now;
}


/*
 * The names of the hosts that were last paused, separated by spaces.  The table
 * has only fingerprints, so listing needs these.  The zone is locked for this
 * function and the next two.
 */
static sg_str_t
sg_pauses_names(const sg_workspace_t *workspace)
{
    const sg_ring_entry_t *entry = sg_ring_cache_get(
        &sg_node.zone->ring_cache, sg_pause_name(workspace, 0, 0));

    return entry ? sg_str(entry->data, entry->len) : sg_literal("");
}


static void
sg_pauses_add_name(const sg_workspace_t *workspace, sg_str_t name)
{
    size_t   n;
    u_char   buf[SG_NAMES_KEPT * sizeof(sg_host_t)], *p = buf;
    sg_str_t other, names = sg_pauses_names(workspace);

    for (n = 1; names.len && n < SG_NAMES_KEPT; n++) {
        other = sg_str_cut(&names, ' ');

        if (!sg_str_eq(other, name)) {
            p = ngx_sprintf(p, " %V", &other);
        }
    }

    (void) sg_ring_cache_put(&sg_node.zone->ring_cache,
                             sg_pause_name(workspace, 0, 0), name,
                             sg_str(buf, p - buf));
}


/*
 * Stores a cut in place of the oldest.  Returns whether that pauses the host.
 */
static bool
sg_pauses_count(const sg_workspace_t *workspace, uint64_t host, uint64_t now)
{
    uint64_t      i, expires, earliest = UINT64_MAX, oldest = 1, recent = 0;
    sg_zone_t    *zone = sg_node.zone;
    sg_penalty_t *pause = &sg_node.conf->pause;

    for (i = 1; i <= pause->rate.count; i++) {
        expires = sg_table_get(&zone->pauses, sg_pause_name(workspace, host, i),
                               now)
                      .expires;
        recent += expires != 0;

        if (expires < earliest) {
            earliest = expires;
            oldest = i;
        }
    }

    (void) sg_table_put(&zone->pauses, sg_pause_name(workspace, host, oldest),
                        (sg_window_t){ 1, now + pause->rate.length }, now);

    if (recent + 1 >= pause->rate.count) {
        sg_debug(ngx_cycle->log, "pause of a host for %V: set on this node",
                 &workspace->id);

        zone->pauses_until = ngx_max(zone->pauses_until, now + pause->duration);

        (void) sg_table_put(&zone->pauses, sg_pause_name(workspace, host, 0),
                            (sg_window_t){ 2, now + pause->duration }, now);
    }

    return recent + 1 >= pause->rate.count;
}


static bool
sg_cut_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_cut_call_t *cut = (sg_cut_call_t *) call;
    sg_str_t       tag = sg_str(cut->workspace, cut->workspace_len);
    sg_penalty_t  *pause = &sg_node.conf->pause;

    sg_layout_plain_key(cmd, tag, "cuts");
    sg_layout_plain_key(cmd, tag, "cuts:ends");
    sg_layout_plain_key(cmd, tag, "pauses");

    sg_command_add(cmd, sg_host_text(&cut->host));
    sg_command_number(cmd, pause->rate.count);
    sg_command_number(cmd, pause->rate.length);
    sg_command_number(cmd, pause->duration);

    return true;
}


static void
sg_cut_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_cut_call_t *cut = (sg_cut_call_t *) call;

    if (reply && reply->type == REDIS_REPLY_INTEGER && reply->integer) {
        sg_debug(ngx_cycle->log, "pause of a host for %*s: set in Redis",
                 cut->workspace_len, cut->workspace);
    }

    ngx_free(cut);
}


void
sg_pauses_count_cut(const sg_workspace_t *workspace, sg_str_t name)
{
    sg_cut_call_t *cut;

    if (sg_node.conf->pause.rate.count == 0) {
        return;
    }

    cut = ngx_calloc(sizeof(sg_cut_call_t), ngx_cycle->log);
    if (cut == NULL) {
        return;
    }

    cut->host.len = name.len;
    cut->workspace_len = workspace->id.len;
    ngx_memcpy(cut->host.text, name.data, name.len);
    ngx_memcpy(cut->workspace, workspace->id.data, workspace->id.len);

    if (sg_pauses_count(workspace, sg_host_fingerprint(&cut->host),
                        sg_zone_lock_now(sg_node.zone))
        && sg_node.redis == NULL)
    {
        sg_pauses_add_name(workspace, name);
    }

    sg_zone_unlock(sg_node.zone);

    /*
     * "ordered" keeps this call ahead of the request's release, so that the
     * client's next request already finds the pause.
     */

    cut->call = (sg_redis_call_t){ .script = &sg_cut_script,
                                   .encode = sg_cut_encode,
                                   .done = sg_cut_done,
                                   .ordered = true };

    if (sg_node.redis == NULL
        || !sg_redis_submit(sg_node.redis, workspace->id, &cut->call))
    {
        ngx_free(cut);
    }
}


/* The zone is locked. */
static void
sg_pauses_report(json_t *result, const sg_workspace_t *workspace,
                 const sg_host_t *host, uint64_t now)
{
    uint64_t fingerprint = sg_host_fingerprint(host);
    uint64_t left = sg_pauses_left(workspace,
                                   &(sg_hosts_t){ &fingerprint, 1, 1 }, now);

    if (left) {
        sg_result_add(result, sg_host_text(host), left);
    }
}


ngx_int_t
sg_pauses_list(sg_store_call_t *call, const sg_workspace_t *workspace)
{
    json_t   *result;
    uint64_t  now;
    sg_str_t  name, names;
    sg_host_t host;

    if (sg_node.redis) {
        return sg_store_call_send(call, &sg_pauses_script, workspace->id,
                                  SG_PAUSE_KEYS, json_pack("[s]", ""));
    }

    result = json_array();
    now = sg_zone_lock_now(sg_node.zone);

    for (names = sg_pauses_names(workspace); names.len;) {
        name = sg_str_cut(&names, ' ');
        host.len = ngx_min(name.len, sizeof(host.text));
        ngx_memcpy(host.text, name.data, host.len);

        sg_pauses_report(result, workspace, &host, now);
    }

    sg_zone_unlock(sg_node.zone);

    return sg_store_call_finish(call, result);
}


ngx_int_t
sg_pauses_clear(sg_store_call_t *call, const sg_workspace_t *workspace,
                const sg_host_t *host)
{
    json_t  *result = json_array();
    uint64_t i, now, fingerprint = sg_host_fingerprint(host);

    now = sg_zone_lock_now(sg_node.zone);

    sg_pauses_report(result, workspace, host, now);

    for (i = 0; json_array_size(result) && i <= sg_node.conf->pause.rate.count;
         i++) {
        (void) sg_table_put(&sg_node.zone->pauses,
                            sg_pause_name(workspace, fingerprint, i),
                            (sg_window_t){ 0, 0 }, now);
    }

    sg_zone_unlock(sg_node.zone);

    sg_debug(ngx_cycle->log, "pause of a host for %V: lifting it",
             &workspace->id);

    (void) sg_store_call_finish(call, result);

    if (sg_node.redis == NULL) {
        return NGX_OK;
    }

    return sg_store_call_send(call, &sg_pauses_script, workspace->id,
                              SG_PAUSE_KEYS,
                              json_pack("[s%]", host->text, host->len));
}
