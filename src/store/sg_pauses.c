#include "store/sg_pauses.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


typedef struct {
    sg_redis_call_t call;
    sg_host_t       host;
    size_t          workspace_len;
    u_char          workspace[SG_ID_MAX];
} sg_cut_t;


/* Number 0 is the pause, and the others are the last cuts, in any order. */
#define sg_pause_name(workspace, host, number)                                 \
    ((sg_name_t){ (workspace)->fingerprint ^ (host), (number) })


static sg_script_t sg_cut_script = {
    .source = SG_LUA_CLOCK SG_LUA_BOUNDED SG_LUA_CUT
};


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


static void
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
        zone->pauses_until = ngx_max(zone->pauses_until, now + pause->duration);

        (void) sg_table_put(&zone->pauses, sg_pause_name(workspace, host, 0),
                            (sg_window_t){ 2, now + pause->duration }, now);
    }
}


static bool
sg_cut_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_cut_t     *cut = (sg_cut_t *) call;
    sg_str_t      tag = sg_str(cut->workspace, cut->workspace_len);
    sg_penalty_t *pause = &sg_node.conf->pause;

    sg_layout_plain_key(cmd, tag, "cuts");
    sg_layout_plain_key(cmd, tag, "cuts:ends");
    sg_layout_plain_key(cmd, tag, "pauses");

    sg_command_add(cmd, sg_host_text(&cut->host));
    sg_command_number(cmd, pause->rate.count);
    sg_command_number(cmd, pause->rate.length);
    sg_command_number(cmd, pause->duration);

    return true;
}


void
sg_store_cut(const sg_workspace_t *workspace, sg_str_t name)
{
    sg_cut_t *cut;

    cut = sg_node.conf->pause.rate.count
              ? ngx_calloc(sizeof(sg_cut_t), ngx_cycle->log)
              : NULL;
    if (cut == NULL) {
        return;
    }

    cut->host.len = name.len;
    cut->workspace_len = workspace->id.len;
    ngx_memcpy(cut->host.text, name.data, name.len);
    ngx_memcpy(cut->workspace, workspace->id.data, workspace->id.len);

    sg_pauses_count(workspace, sg_host_fingerprint(&cut->host),
                    sg_zone_lock(sg_node.zone));
    sg_zone_unlock(sg_node.zone);

    /* Ahead of the release, so that the client's next request meets the pause. */

    cut->call = (sg_redis_call_t){ .script = &sg_cut_script,
                                   .encode = sg_cut_encode,
                                   .done = sg_call_free,
                                   .ordered = true };

    if (sg_node.redis == NULL
        || !sg_redis_submit(sg_node.redis, workspace->id, &cut->call))
    {
        ngx_free(cut);
    }
}
