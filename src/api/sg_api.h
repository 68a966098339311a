/*
 * One call of a service.  Its route is a list of steps; each returns NGX_OK to go
 * on, NGX_AGAIN to go on once the store has answered, NGX_DONE when the answer
 * is ready, or NGX_ERROR.  A step that follows an errand has its result.
 */

#ifndef SG_API_H
#define SG_API_H

#include "conf/sg_conf.h"
#include "core/accounts/sg_loader.h"
#include "store/accounts/sg_directory.h"
#include "store/sg_store_call.h"


#define SG_API_MAX_BODY  65536
#define SG_API_MAX_STEPS 16


typedef struct sg_api_s         sg_api_t;
typedef struct sg_thread_task_s sg_thread_task_t;

typedef ngx_int_t (*sg_api_step_pt)(sg_api_t *api);

/* Each may do what those before it may. */
typedef enum {
    SG_ANYONE,
    SG_RUNNER,
    SG_ADMIN
} sg_holder_e;

typedef struct {
    const char    *method;
    const char    *path; /* "*" is an id; "?" is all the rest */
    sg_holder_e    holder;
    const char    *change; /* for the log; NULL if it makes none */
    sg_api_step_pt step[SG_API_MAX_STEPS + 1];
} sg_api_route_t;

struct sg_api_s {
    sg_store_call_t        store_call;
    ngx_http_request_t    *r;
    const sg_store_conf_t *conf;
    sg_holder_e            holder;
    const sg_api_route_t  *route;
    const sg_api_step_pt  *step;
    bool                   asked;       /* the last step sent an errand */
    u_char                 allowed[32]; /* the methods that the path has */

    /* what was asked */
    sg_str_t id;   /* of the workspace, or the task */
    sg_str_t name; /* of the key, host, lease or address */
    json_t  *body;
    size_t   limit;
    sg_str_t cursor;

    /* what the steps pass on */
    sg_loader_t           ld;
    sg_arena_t            arena;
    sg_error_t            error;
    sg_search_t          *search;
    const sg_workspace_t *workspace;
    int64_t               amount;
    sg_network_t          network;
    json_t               *task;
    json_t               *options; /* of the query */
    json_t               *more;    /* tasks that go with it */
    sg_thread_task_t     *thread_task;
    ngx_event_t           timer;
    uint64_t              until;

    ngx_uint_t status;
    sg_code_e  code;
    json_t    *answer;
    ngx_buf_t *text; /* in place of that, for Prometheus */
};


/* A route that begins with this step leaves its body, which may be large, in a file. */
ngx_int_t sg_api_upload(sg_api_t *api);

#define sg_api_is_upload(api) ((api)->route->step[0] == sg_api_upload)

/* For a step to pass to the store. */
#define sg_api_store_call(api) ((api)->asked = true, &(api)->store_call)

#define sg_api_number(api, i) sg_result_number(&(api)->store_call, i)
#define sg_api_text(api, i)   sg_result_text(&(api)->store_call, i)
#define sg_api_jobs(api)      (sg_route_conf((api)->r)->service->jobs)
#define sg_api_results(api)   json_array_size((api)->store_call.result)

sg_api_t *sg_api_create(ngx_http_request_t *r);

sg_api_t *sg_api_find(ngx_http_request_t *r);

/* Runs the steps of the request's call, once its body is there. */
void sg_api_start(ngx_http_request_t *r);

/* For a step to return: goes on after that time, unless the client has left. */
ngx_int_t sg_api_sleep(sg_api_t *api, ngx_msec_t time);

/* Sets the call's workspace, which is the verified caller's. */
ngx_int_t sg_api_caller(sg_api_t *api);

/* Steps: the first reads "limit" and "cursor"; the second needs an empty body. */
ngx_int_t sg_api_paged(sg_api_t *api);
ngx_int_t sg_api_no_fields(sg_api_t *api);

/* For a cursor that is a position. */
bool sg_api_position(sg_api_t *api, uint64_t *position);

/* Writes to the error log, whatever its level is. */
#define sg_api_log(api, level, ...)                                            \
    do {                                                                       \
        ngx_log_t log_ = *(api)->r->connection->log;                           \
        log_.log_level = ngx_max(log_.log_level, level);                       \
        ngx_log_error_core(level, &log_, 0, __VA_ARGS__);                      \
    } while (0)

#endif
