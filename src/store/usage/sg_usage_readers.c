#include "store/usage/sg_usage_readers.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"
#include "store/usage/sg_tallies.h"

#include <sg_scripts.h>


#define SG_READERS_KEY "readers"
#define SG_LATE_KEY    "late"


static sg_script_t sg_readers_script = { SG_SCRIPT_READERS };

static struct {
    sg_redis_call_t call;
    bool            pending;
} sg_poll;


ngx_int_t
sg_usage_readers_announce(sg_store_call_t *call, json_t *workspaces)
{
    if (json_array_size(workspaces) == 0) {
        json_decref(workspaces);
        return sg_store_call_finish(call, NULL);
    }

    return sg_store_call_send(call, &sg_readers_script, SG_ACTIVITY_TAG,
                              SG_READERS_KEY " " SG_LATE_KEY, workspaces);
}


static bool
sg_readers_poll_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    sg_layout_plain_key(cmd, SG_ACTIVITY_TAG, SG_READERS_KEY);
    sg_layout_plain_key(cmd, SG_ACTIVITY_TAG, SG_LATE_KEY);

    return true;
}


static void
sg_readers_poll_done(sg_redis_call_t *call, redisReply *reply)
{
    size_t i;

    sg_poll.pending = false;

    if (reply == NULL || !sg_reply_has_strings(reply, reply->elements)) {
        return;
    }

    for (i = 0; i < reply->elements; i++) {
        sg_tallies_send_workspace(
            (uint64_t) strtoll(reply->element[i]->str, NULL, 10));
    }
}


void
sg_usage_readers_poll(void)
{
    if (sg_poll.pending || !sg_tallies_are_late()) {
        return;
    }

    sg_poll.call = (sg_redis_call_t){ .script = &sg_readers_script,
                                      .encode = sg_readers_poll_encode,
                                      .done = sg_readers_poll_done };

    sg_poll.pending = sg_redis_submit(sg_node.redis, SG_ACTIVITY_TAG,
                                      &sg_poll.call);
}
