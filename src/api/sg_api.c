#include "api/sg_api.h"

#include "core/base/sg_assert.h"
#include "nginx_hooks/sg_event.h"


ngx_int_t
sg_api_go_to(sg_api_t *api, sg_api_step_pt target)
{
    ngx_uint_t            matches = 0;
    const sg_api_step_pt *step, *found = NULL;

    for (step = api->steps.table; *step; step++) {
        if (*step == target) {
            found = step;
            matches++;
        }
    }

    if (!sg_assert(matches == 1)) {
        return NGX_ERROR;
    }

    api->steps.next = found;

    return NGX_OK;
}


ngx_int_t
sg_api_call(sg_api_t *api, const sg_api_step_pt *table)
{
    if (!sg_assert(api->ncallers < SG_API_MAX_CALLS)) {
        return NGX_ERROR;
    }

    api->callers[api->ncallers++] = api->steps;
    api->steps = (sg_api_steps_t){ table, table };

    return NGX_OK;
}


static void
sg_api_sleep_ended(ngx_event_t *ev)
{
    sg_waiter_wake(&sg_container(ev, sg_api_t, timer)->store_call.waiter);
}


ngx_int_t
sg_api_sleep(sg_api_t *api, ngx_msec_t time)
{
    api->r->read_event_handler = ngx_http_test_reading;
    sg_event_init(&api->timer, sg_api_sleep_ended, api->r->connection->log);
    ngx_add_timer(&api->timer, time);

    return NGX_AGAIN;
}
