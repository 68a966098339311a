/*
 * Encodes what is sent to Redis: the greeting of a new connection, and calls of
 * Lua scripts.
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
typedef struct sg_script_s     sg_script_t;

/*
 * A Lua script.  Its last argument is the call's deadline.  If it is
 * "multi_op", consecutive calls are sent as one command; the last argument is
 * then empty, and the reply is a list with one element for each call.  For a
 * single call, it may be just that element.
 */
struct sg_script_s {
    const char *name; /* for the debug log */
    const char *source;
    bool        multi_op;
    u_char      sha1[40];
    uint64_t    bit; /* its bit in sg_socket_t's "scripts" */

    /*
     * Cheaper versions of it, ending with one that has no source; or NULL.  The
     * first that has all of a command's features is run in its place.
     */
    sg_script_t *variants;
    ngx_uint_t   features; /* of a variant */
};

/*
 * One call.  Its memory must stay valid from sg_redis_submit() until "done" is
 * called.
 */
struct sg_redis_call_s {
    sg_script_t *script; /* NULL: "encode" makes the whole command */

    /*
     * Adds the script's keys and arguments, each time that the call is sent.
     * Adds nothing and returns false if the call is no longer wanted.
     */
    bool (*encode)(sg_redis_call_t *call, sg_command_t *cmd);

    /*
     * Is called once, with NULL if the call failed.  The script may have run
     * even then, if "sent" is set.
     */
    void (*done)(sg_redis_call_t *call, redisReply *reply);

    /*
     * Send the script's source every time.  A retry after NOSCRIPT would let
     * later calls overtake this one.
     */
    bool ordered;

    bool sent;
    bool asking; /* a cluster redirected it with ASK */

    /* Replies still to come.  In a batch, only the first call waits for any. */
    uint8_t replies;

    uint8_t     calls; /* in its batch, from this one on */
    uint16_t    slot;
    uint64_t    submitted; /* by sg_redis_submit(); 0 for a link's own call */
    uint64_t    started;   /* when its current link took it */
    uint64_t    deadline;  /* on Redis's clock, for "encode" */
    ngx_queue_t queue;
};


#define sg_call_of(q) sg_container(q, sg_redis_call_t, queue)

/* What the debug log calls it. */
const char *sg_call_name(const sg_redis_call_t *call);

/* Logs the outcome ("replied", "refused" or "failed"), and calls "done". */
void sg_call_end(sg_redis_call_t *call, redisReply *reply, const char *outcome);

/*
 * A "done" that frees the call, which must be at the start of a block from
 * ngx_alloc().
 */
void sg_call_free(sg_redis_call_t *call, redisReply *reply);

/* Whether an error reply sends the call to another server of a cluster. */
bool sg_error_is_redirection(const char *error);

/*
 * Whether an error reply means that the server cannot serve any call for now.
 */
bool sg_error_is_outage(const char *error);

/*
 * Writes one command, for the first waiting call and those that can be batched
 * with it.  Moves each to "sent", or to "unsent" if it was not wanted or could
 * not be written.  A call's deadline is its start plus "timeout".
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
