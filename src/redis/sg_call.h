/*
 * What is said to Redis: the greeting, and calls of Lua scripts.
 */

#ifndef SG_CALL_H
#define SG_CALL_H

#include "redis/sg_redis_conf.h"
#include "redis/sg_socket.h"


typedef struct sg_redis_call_s sg_redis_call_t;

typedef struct {
    const char *source;
    u_char      sha1[40];
    ngx_uint_t  loaded_on; /* the connection that last carried the source */
} sg_script_t;

/* The owner keeps a call in place from sg_redis_submit() until "done". */
struct sg_redis_call_s {
    sg_script_t *script; /* NULL asks for the time */

    /*
     * Adds the script's keys, then its arguments, each time that the call is
     * sent.  False means that it is no longer wanted.
     */
    bool (*encode)(sg_redis_call_t *call, sg_command_t *cmd);

    /* Without a reply, the script may still have run if "sent" is set. */
    void (*done)(sg_redis_call_t *call, redisReply *reply);

    /* Carries its source, and so is never sent again behind later calls. */
    bool ordered;

    bool        sent;
    uint64_t    started;
    ngx_queue_t queue;
};


/* Logs in and asks for the time.  Returns the number of replies to expect. */
ngx_uint_t sg_call_greet(sg_redis_conf_t *conf, sg_output_t *out);

/* "deadline", on Redis's clock, becomes the script's last argument. */
bool sg_call_write(sg_redis_call_t *call, sg_socket_t *s, uint64_t deadline);

/* Whether there is a reply, and it is an array that starts with n integers. */
bool sg_reply_has_integers(const redisReply *reply, size_t n);

#endif
