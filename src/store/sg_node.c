#include "store/sg_node.h"


sg_node_t sg_node;


bool
sg_node_redis_is_up(void)
{
    return sg_node.redis == NULL || sg_redis_is_up(sg_node.redis);
}


bool
sg_node_is_recovering(sg_str_t tag)
{
    return sg_node.conf->failure == SG_FAILURE_DENY
           && sg_redis_recovering(sg_node.redis, tag);
}


int64_t
sg_node_time(sg_str_t tag, uint64_t moment)
{
    uint64_t    offset = 0;
    ngx_time_t *own;

    if (sg_node.redis) {
        offset = sg_redis_clock_offset(sg_node.redis, tag);
    }

    if (offset == 0) {
        own = ngx_timeofday();
        offset = (uint64_t) own->sec * 1000 + own->msec - sg_now();
    }

    return (int64_t) (moment + offset);
}


bool
sg_node_knows_time(sg_str_t tag)
{
    return sg_node.redis == NULL || sg_redis_clock_offset(sg_node.redis, tag);
}
