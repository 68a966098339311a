#include "store/sg_store_call.h"

#include "store/sg_layout.h"
#include "store/sg_node.h"


/*
 * The part of a store call that stays until Redis answers, even if the request
 * ends.
 */
typedef struct {
    sg_redis_call_t call;
    sg_waiter_t    *waiter;
    json_t         *args;
    sg_str_t        tag;
    sg_str_t        keys;
    u_char          text[]; /* the bytes of "tag" and "keys" */
} sg_pending_call_t;


static bool
sg_pending_call_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    size_t             i;
    json_t            *arg;
    sg_pending_call_t *pending = (sg_pending_call_t *) call;
    sg_str_t           keys = pending->keys;

    while (keys.len) {
        sg_layout_key(cmd, pending->tag, "", sg_str_cut(&keys, ' '));
    }

    json_array_foreach(pending->args, i, arg)
    {
        if (json_is_integer(arg)) {
            sg_command_printf(cmd, "%L", (int64_t) json_integer_value(arg));

        } else {
            sg_command_add(cmd, sg_json_text(arg));
        }
    }

    return true;
}


static json_t *
sg_pending_call_result(const redisReply *reply)
{
    size_t      i;
    json_t     *result, *value;
    redisReply *item;

    if (reply == NULL || reply->type != REDIS_REPLY_ARRAY) {
        return NULL;
    }

    result = json_array();

    for (i = 0; result && i < reply->elements; i++) {
        item = reply->element[i];

        if (item->type == REDIS_REPLY_STRING) {
            value = json_stringn(item->str, item->len);

        } else {
            value = json_integer(item->integer);
        }

        if (json_array_append_new(result, value) != 0) {
            json_decref(result);
            return NULL;
        }
    }

    return result;
}


static void
sg_pending_call_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_pending_call_t *pending = (sg_pending_call_t *) call;

    if (pending->waiter) {
        (void) sg_store_call_finish((sg_store_call_t *) pending->waiter,
                                    sg_pending_call_result(reply));
        sg_waiter_wake(pending->waiter);
    }

    json_decref(pending->args);
    ngx_free(pending);
}


ngx_int_t
sg_store_call_send(sg_store_call_t *call, sg_script_t *script, sg_str_t tag,
                   const char *keys, json_t *args)
{
    size_t             len = ngx_strlen(keys);
    sg_pending_call_t *pending = NULL;

    if (args && sg_node.redis) {
        pending = ngx_alloc(sizeof(sg_pending_call_t) + tag.len + len,
                            ngx_cycle->log);
    }

    if (pending) {
        *pending = (sg_pending_call_t){
            .call = { script, sg_pending_call_encode, sg_pending_call_done },
            .args = args,
            .tag = sg_str(pending->text, tag.len),
            .keys = sg_str(pending->text + tag.len, len)
        };

        ngx_memcpy(ngx_cpymem(pending->text, tag.data, tag.len), keys, len);

        if (sg_redis_submit(sg_node.redis, tag, &pending->call)) {
            sg_waiter_attach(call ? &call->waiter : NULL, &pending->waiter);
            return NGX_AGAIN;
        }
    }

    json_decref(args);
    ngx_free(pending);

    return call ? sg_store_call_finish(call, NULL) : NGX_OK;
}


ngx_int_t
sg_store_call_finish(sg_store_call_t *call, json_t *result)
{
    json_decref(call->result);
    call->result = result;

    return NGX_OK;
}


void
sg_result_add(json_t *result, sg_str_t name, uint64_t number)
{
    json_t *pair = json_pack("[s%I]", sg_packed(name), (json_int_t) number);

    (void) json_array_extend(result, pair);
    json_decref(pair);
}


void
sg_store_call_end(sg_store_call_t *call)
{
    sg_waiter_cancel(&call->waiter);
    (void) sg_store_call_finish(call, NULL);
}
