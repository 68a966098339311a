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
