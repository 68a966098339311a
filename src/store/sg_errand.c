#include "store/sg_errand.h"

#include "store/sg_node.h"


typedef struct {
    sg_redis_call_t call;
    sg_waiter_t    *waiter;
    json_t         *args;
    sg_str_t        tag;
    sg_str_t        keys;
    u_char          text[];
} sg_trip_t;


static bool
sg_trip_encode(sg_redis_call_t *call, sg_command_t *cmd)
{
    size_t     i;
    json_t    *arg;
    sg_trip_t *trip = (sg_trip_t *) call;
    sg_str_t   keys = trip->keys;

    while (keys.len) {
        sg_layout_key(cmd, trip->tag, "", sg_str_cut(&keys, ' '));
    }

    json_array_foreach(trip->args, i, arg)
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
sg_trip_result(const redisReply *reply)
{
    size_t      i;
    json_t     *result;
    redisReply *item;

    result = reply && reply->type == REDIS_REPLY_ARRAY ? json_array() : NULL;

    for (i = 0; result && i < reply->elements; i++) {
        item = reply->element[i];

        if (json_array_append_new(result,
                                  item->type == REDIS_REPLY_STRING
                                      ? json_stringn(item->str, item->len)
                                      : json_integer(item->integer))
            != 0)
        {
            json_decref(result);
            return NULL;
        }
    }

    return result;
}


static void
sg_trip_done(sg_redis_call_t *call, redisReply *reply)
{
    sg_trip_t *trip = (sg_trip_t *) call;

    if (trip->waiter) {
        (void) sg_errand_finish((sg_errand_t *) trip->waiter,
                                sg_trip_result(reply));
        sg_waiter_wake(trip->waiter);
    }

    json_decref(trip->args);
    ngx_free(trip);
}


ngx_int_t
sg_errand_send(sg_errand_t *errand, sg_script_t *script, sg_str_t tag,
               const char *keys, json_t *args)
{
    size_t     len = ngx_strlen(keys);
    sg_trip_t *trip;

    trip = args && sg_node.redis
               ? ngx_alloc(sizeof(sg_trip_t) + tag.len + len, ngx_cycle->log)
               : NULL;

    if (trip) {
        *trip = (sg_trip_t){ .call = { script, sg_trip_encode, sg_trip_done },
                             .args = args,
                             .tag = sg_str(trip->text, tag.len),
                             .keys = sg_str(trip->text + tag.len, len) };

        ngx_memcpy(ngx_cpymem(trip->text, tag.data, tag.len), keys, len);

        if (sg_redis_submit(sg_node.redis, tag, &trip->call)) {
            sg_waiter_attach(errand ? &errand->waiter : NULL, &trip->waiter);
            return NGX_AGAIN;
        }
    }

    json_decref(args);
    ngx_free(trip);

    return errand ? sg_errand_finish(errand, NULL) : NGX_OK;
}


ngx_int_t
sg_errand_finish(sg_errand_t *errand, json_t *result)
{
    json_decref(errand->result);
    errand->result = result;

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
sg_errand_end(sg_errand_t *errand)
{
    sg_waiter_cancel(&errand->waiter);
    (void) sg_errand_finish(errand, NULL);
}
