#include "redis/sg_reply_pool.h"


/* It holds the reply to a full batch of admissions. */
#define SG_REPLY_POOL_SIZE 16384


#if (HIREDIS_MAJOR == 0)
typedef int sg_elements_t;
#else
typedef size_t sg_elements_t;
#endif


/* Makes the task's reply, followed by "extra" bytes, and adds it to its list. */
static redisReply *
sg_reply_create(const redisReadTask *task, size_t extra)
{
    redisReply  *reply;
    ngx_pool_t **pool = task->privdata;

    if (*pool == NULL) {
        *pool = ngx_create_pool(SG_REPLY_POOL_SIZE, ngx_cycle->log);
    }

    reply = *pool ? ngx_palloc(*pool, sizeof(redisReply) + extra) : NULL;
    if (reply == NULL) {
        return NULL;
    }

    *reply = (redisReply){ .type = task->type };

    if (task->parent) {
        ((redisReply *) task->parent->obj)->element[task->idx] = reply;
    }

    return reply;
}


static void *
sg_reply_create_string(const redisReadTask *task, char *text, size_t len)
{
    redisReply *reply = sg_reply_create(task, len + 1);

    if (reply) {
        reply->str = (char *) (reply + 1);
        reply->len = len;
        *ngx_cpymem(reply->str, text, len) = '\0';
    }

    return reply;
}


static void *
sg_reply_create_array(const redisReadTask *task, sg_elements_t n)
{
    redisReply *reply = NULL;

    if ((size_t) n < NGX_MAX_SIZE_T_VALUE / sizeof(void *)) {
        reply = sg_reply_create(task, n * sizeof(void *));
    }

    if (reply) {
        reply->element = (redisReply **) (reply + 1);
        reply->elements = n;
    }

    return reply;
}


static void *
sg_reply_create_integer(const redisReadTask *task, long long value)
{
    redisReply *reply = sg_reply_create(task, 0);

    if (reply) {
        reply->integer = value;
    }

    return reply;
}


/* The task has the type of the string or list that is missing. */
static void *
sg_reply_create_nil(const redisReadTask *task)
{
    redisReply *reply = sg_reply_create(task, 0);

    if (reply) {
        reply->type = REDIS_REPLY_NIL;
    }

    return reply;
}


#if (HIREDIS_MAJOR > 0)

/* These types are RESP3's, which no link asks for.  NULL fails the reader. */

static void *
sg_reply_refuse_double(const redisReadTask *task, double value, char *text,
                       size_t len)
{
    return NULL;
}


static void *
sg_reply_refuse_bool(const redisReadTask *task, int value)
{
    return NULL;
}

#endif


redisReader *
sg_reply_pool_reader(ngx_pool_t **pool)
{
    static redisReplyObjectFunctions functions = {
        .createString = sg_reply_create_string,
        .createArray = sg_reply_create_array,
        .createInteger = sg_reply_create_integer,
        .createNil = sg_reply_create_nil,
#if (HIREDIS_MAJOR > 0)
        .createDouble = sg_reply_refuse_double,
        .createBool = sg_reply_refuse_bool,
#endif
    };

    redisReader *reader = redisReaderCreateWithFunctions(&functions);

    if (reader) {
        reader->privdata = pool;
    }

    return reader;
}
