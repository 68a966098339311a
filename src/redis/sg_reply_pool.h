/*
 * Has hiredis build each reply in a pool.  By itself it calls malloc() and
 * free() twice for every element, which costs more than parsing it.
 */

#ifndef SG_REPLY_POOL_H
#define SG_REPLY_POOL_H

#include <ngx_config.h>
#include <ngx_core.h>

#include <hiredis/hiredis.h>


/*
 * A reader that allocates from *pool, and creates that if it is NULL.  Its
 * replies last as long as the pool, and must not go to freeReplyObject().  NULL
 * without memory.
 */
redisReader *sg_reply_pool_reader(ngx_pool_t **pool);

#endif
