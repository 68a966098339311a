#include "store/sg_durability.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"

#include <sg_scripts.h>


#define SG_CHECK_PERIOD 60000


static sg_script_t     sg_durability_script = { SG_SCRIPT_DURABILITY };
static sg_redis_call_t sg_durability;


static bool
sg_durability_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ADDRESS_TAG, "blocks");

    return true;
}


static void
sg_durability_done(sg_redis_call_t *call, redisReply *reply)
{
    call->script = NULL;

    if (!sg_reply_has_integers(reply, 2)) {
        return;
    }

    if (reply->element[0]->integer) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0,
                      "scrapegate: a restart of Redis would lose credits; "
                      "set \"appendonly yes\" there");
    }

    if (reply->element[1]->integer) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0,
                      "scrapegate: Redis may evict credits and leases; "
                      "set \"maxmemory-policy noeviction\" there");
    }
}


void
sg_durability_check(void)
{
    if (!sg_node.conf->durable || sg_durability.script
        || !sg_interval_due(&sg_node.zone->check_at, SG_CHECK_PERIOD))
    {
        return;
    }

    sg_durability = (sg_redis_call_t){ .script = &sg_durability_script,
                                       .encode = sg_durability_encode,
                                       .done = sg_durability_done };

    if (!sg_redis_submit(sg_node.redis, SG_ADDRESS_TAG, &sg_durability)) {
        sg_durability.script = NULL;
    }
}
