/*
 * An API request is a request that the module answers itself, at a location for
 * the admin API, jobs, the account, usage or metrics.  This is its state, and
 * what its steps use to move on.
 *
 * A route is a table of steps, which sg_api_run.c runs in order.  A step never
 * blocks.  It leaves what later steps need in sg_api_t, and returns one of:
 *
 *   NGX_OK     Run the next step now.
 *   NGX_AGAIN  Run the next step when the store call, thread task or sleep
 *              that this step began has ended.  A step that has finalized
 *              the request itself also returns this, and nothing more runs.
 *   NGX_DONE   The answer is set, by a function of sg_reply.h.  Send it, and
 *              skip the remaining steps.
 *   NGX_ERROR  Answer 500, or break the answer off if it has begun.
 *
 * The next step is the next in the table, unless the step has named another
 * with sg_api_go_to().  That is the only way to make a loop.  A step can also
 * have a table of other steps run first, with sg_api_call().
 *
 * A request waits for one thing at a time, and those three kinds of wait end
 * by waking store_call.waiter.  (A download that waits for a slow client calls
 * sg_api_run() itself.)  So steps often come in pairs: the first returns
 * what a function of the store returns, and the second reads the result, as
 * "list" and "listed" do.  A result, and any text that points into it, is valid
 * until the next store call has ended.
 *
 * The client may leave during any wait.  The cleanup of the request's pool then
 * cancels the wait, and no further step runs.
 */

#ifndef SG_API_H
#define SG_API_H

#include "conf/sg_conf.h"
#include "core/accounts/sg_loader.h"
#include "store/accounts/sg_directory.h"
#include "store/sg_store_call.h"


#define SG_API_MAX_BODY  65536
#define SG_API_MAX_PAGE  1000
#define SG_API_MAX_STEPS 32
#define SG_API_MAX_CALLS 4 /* of sg_api_call(), one inside the other */


typedef struct sg_activity_page_s sg_activity_page_t;
typedef struct sg_api_s           sg_api_t;
typedef struct sg_batch_list_s    sg_batch_list_t;
typedef struct sg_history_page_s  sg_history_page_t;
typedef struct sg_request_list_s  sg_request_list_t;
typedef struct sg_thread_task_s   sg_thread_task_t;
typedef struct sg_traffic_s       sg_traffic_t;

typedef ngx_int_t (*sg_api_step_pt)(sg_api_t *api);

/*
 * What a request's bearer token allows.  Each role may use the routes of those
 * before it.  At a location that has no token, every request has the last role.
 */
typedef enum {
    SG_ROLE_ANYONE,
    SG_ROLE_RUNNER,
    SG_ROLE_ADMIN
} sg_api_role_e;

typedef struct {
    const char *method;

    /*
     * A pattern for the path below the location.  "*" matches one segment: the
     * first sets api->id, and the second api->name.  "?" matches all the rest,
     * and sets api->name.  An empty pattern matches any path.
     */
    const char *path;

    sg_api_role_e role; /* the lowest that may use the route */

    /* What the route changes, in words for the log; NULL to log nothing. */
    const char *change;

    sg_api_step_pt step[SG_API_MAX_STEPS + 1]; /* ends with NULL */
} sg_api_route_t;

typedef struct {
    const sg_api_step_pt *table;
    const sg_api_step_pt *next;
} sg_api_steps_t;

struct sg_api_s {
    sg_store_call_t        store_call; /* must be first: see sg_api_wake() */
    ngx_http_request_t    *r;
    const sg_store_conf_t *conf;
    sg_api_role_e          role;
    const sg_api_route_t  *route;
    u_char                 allowed[32]; /* the Allow header of a 405 */

    /* The state of the step framework. */
    sg_api_steps_t    steps;
    sg_api_steps_t    callers[SG_API_MAX_CALLS];
    ngx_uint_t        ncallers;
    bool              needs_result; /* set by sg_api_store_call() */
    ngx_int_t         wait_result;  /* NGX_DONE if a wait set the answer */
    sg_thread_task_t *thread_task;
    ngx_event_t       timer; /* of sg_api_sleep() */

    /* If set, this runs after a step has failed, and sets another answer. */
    sg_api_step_pt on_failure;

    /* What the client has sent. */
    sg_str_t id;   /* of the workspace or task */
    sg_str_t name; /* of the key, host, lease, address or target */
    json_t  *body;
    json_t  *options; /* a job or history route's query, as a JSON object */
    size_t   limit;   /* the most items on a page */
    sg_str_t cursor;

    /* The loader checks JSON, allocates in "arena" and reports to "error". */
    sg_loader_t loader;
    sg_arena_t  arena;
    sg_error_t  error;

    /* What steps pass on to later steps.  Times are in ms. */
    sg_search_t          *search;
    const sg_workspace_t *workspace;
    json_t               *stored; /* its fields before a write, or NULL */
    sg_str_t              stored_text;
    int64_t               credits_to_add;
    int64_t               lease_ttl;   /* 0 frees the API lease */
    int64_t               next_offset; /* of the next page */
    sg_network_t          network;     /* to ban, or to unblock */
    int64_t               ban_length;  /* 0 lifts the network's blocks */
    json_t               *task;
    json_t               *deliveries; /* an array of new tasks, or NULL */
    json_t               *saved;      /* an array of tasks to restore */
    int64_t               restored;
    int64_t               poll_interval; /* while waiting for a batch */
    uint64_t              poll_deadline;
    sg_batch_list_t      *list;
    json_t               *targets; /* see sg_admin_target_list.h */
    size_t                targets_shown;
    time_t                targets_since;
    const sg_key_t       *manager; /* the customer's key that manages keys */
    bool                  key_details; /* see sg_admin_key_list.h */
    const sg_ceilings_t  *ceilings;    /* of the listed keys that have any */
    sg_activity_page_t   *activity;
    sg_history_page_t    *page;
    sg_request_list_t    *requests;
    sg_traffic_t         *traffic;
    bool       out_of_credits; /* the workspace, or the caller's key */
    ngx_uint_t repeats;        /* of a call that reads the history */

    /* The answer. */
    ngx_uint_t status;
    sg_code_e  code; /* SG_PASSED unless the answer is an error */
    json_t    *answer;
    ngx_buf_t *text; /* if set, it is sent in place of "answer" */
};


/*
 * A step passes one of these two to a function of the store.  With the first,
 * the request is answered with 503 if Redis does not answer, so the next step
 * always has a result.  With the second, the next step runs anyway, and then
 * reads every number of the result as 0 and every text as empty.
 */
#define sg_api_store_call(api) ((api)->needs_result = true, &(api)->store_call)

#define sg_api_optional_store_call(api) (&(api)->store_call)

/* The items of the last store call's result, and how many there are. */
#define sg_api_number(api, i)    sg_result_number(&(api)->store_call, i)
#define sg_api_text(api, i)      sg_result_text(&(api)->store_call, i)
#define sg_api_result_count(api) json_array_size((api)->store_call.result)

#define sg_api_jobs(api) (sg_route_conf((api)->r)->service->jobs)

/*
 * Makes "target" the next step, and returns NGX_OK.  The current table must
 * have that step exactly once; otherwise an assertion fails, and this returns
 * NGX_ERROR.
 */
ngx_int_t sg_api_go_to(sg_api_t *api, sg_api_step_pt target);

/*
 * A step returns this to have the steps of a table, which ends with NULL, run
 * before the next one.
 */
ngx_int_t sg_api_call(sg_api_t *api, const sg_api_step_pt *table);

/* A step returns this to have the next step run after "time". */
ngx_int_t sg_api_sleep(sg_api_t *api, ngx_msec_t time);

/* Writes to the error log, even if the log's level would hide the line. */
#define sg_api_log(api, level, ...)                                            \
    do {                                                                       \
        ngx_log_t log_ = *(api)->r->connection->log;                           \
        log_.log_level = ngx_max(log_.log_level, level);                       \
        ngx_log_error_core(level, &log_, 0, __VA_ARGS__);                      \
    } while (0)

#endif
