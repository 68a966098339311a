/*
 * What is said to Redis: the greeting, and calls of Lua scripts.
 */

#ifndef SG_CALL_H
#define SG_CALL_H

#include "redis/sg_redis_options.h"
#include "redis/sg_socket.h"


typedef enum {
    SG_ROLE_DATA, /* must be a primary that takes writes */
    SG_ROLE_LISTENER,
    SG_ROLE_DISCOVERY,
    SG_ROLE_SENTINEL
} sg_role_e;

typedef struct sg_redis_call_s sg_redis_call_t;

/*
 * A script's last argument is its deadline.  Calls of one that is "batched" are
 * sent as one command when they follow each other; the last argument is then
 * empty, and the reply is a list with one element for each call.
 */
typedef struct {
    const char *source;
    bool        batched;
    u_char      sha1[40];
    uint64_t    bit; /* in the sockets' sets */
} sg_script_t;

/* The owner keeps a call in place from sg_redis_submit() until "done". */
struct sg_redis_call_s {
    sg_script_t *script; /* NULL: "encode" makes the whole command */

    /*
     * Adds the script's keys and arguments, each time that the call is sent.
     * Adds nothing and returns false if the call is no longer wanted.
     */
    bool (*encode)(sg_redis_call_t *call, sg_command_t *cmd);

    /* Without a reply, the script may still have run if "sent" is set. */
    void (*done)(sg_redis_call_t *call, redisReply *reply);

    /* Carries its source, so that a Redis without it does not make it late. */
    bool ordered;

    bool        sent;
    bool        asking;  /* a cluster has sent it on with ASK */
    uint8_t     replies; /* that it waits for; 0 behind the first of a batch */
    uint8_t     calls;   /* in the batch that it is the first of */
    uint16_t    slot;
    uint64_t    submitted;
    uint64_t    started;  /* on this link */
    uint64_t    deadline; /* on Redis's clock, for "encode" */
    ngx_queue_t queue;
};


#define sg_call_of(q) sg_container(q, sg_redis_call_t, queue)

/* A "done" for a call that begins a block from ngx_alloc(). */
void sg_call_free(sg_redis_call_t *call, redisReply *reply);

/* Logs in, and probes.  Returns the number of replies to expect. */
ngx_uint_t sg_call_greet(sg_redis_conf_t *conf, sg_role_e role,
                         sg_output_t *out);

/*
 * For data it gives seconds, microseconds, the error of a write if there is
 * one, and the id of the server's process if that may be read.
 */
void sg_call_probe(sg_redis_conf_t *conf, sg_role_e role, sg_command_t *cmd);

/* Whether an error means that the server is of no use as it is. */
bool sg_error_is_outage(const char *error);

/*
 * Writes one command for the first calls that are waiting, and moves each to
 * one of the other queues.  Its start plus "patience" is a call's deadline.
 */
void sg_calls_write(ngx_queue_t *waiting, sg_socket_t *s, uint64_t timeout,
                    ngx_queue_t *sent, ngx_queue_t *unsent);

/* Whether there is a reply, and it is an array that starts with n integers. */
bool sg_reply_has_integers(const redisReply *reply, size_t n);

/* Whether it is an array that starts with n strings. */
bool sg_reply_has_strings(const redisReply *reply, size_t n);

/* Reads [host, port, ...].  An empty host is that of "from". */
bool sg_reply_endpoint(const redisReply *reply, const sg_endpoint_t *from,
                       sg_endpoint_t *endpoint);

#endif
