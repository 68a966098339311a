/*
 * The module's configuration.  sg_gate_conf_t is that of the http block.
 * sg_route_conf_t is that of a location, which is also called a route.
 */

#ifndef SG_CONF_H
#define SG_CONF_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "conf/sg_directive.h"
#include "conf/sg_limit_conf.h"
#include "conf/sg_outcome_conf.h"
#include "core/inspect/sg_rules.h"
#include "store/sg_store_conf.h"


#define SG_HEADERS_RATE        0x02
#define SG_HEADERS_CONCURRENCY 0x04
#define SG_HEADERS_COST        0x08
#define SG_HEADERS_TIMING      0x10


typedef enum {
    SG_MODE_OFF,
    SG_MODE_ON,
    SG_MODE_LOOKUP,
    SG_MODE_PUBLIC
} sg_mode_e;

typedef enum {
    SG_DRY_RUN_OFF,
    SG_DRY_RUN_LIMITS,
    SG_DRY_RUN_ALL
} sg_dry_run_e;


typedef enum {
    SG_ERRORS_NESTED,
    SG_ERRORS_FLAT,
    SG_ERRORS_STATUS,
    SG_ERRORS_DETAIL
} sg_error_format_e;


typedef enum {
    SG_SOURCE_HEADER,
    SG_SOURCE_BEARER,
    SG_SOURCE_BASIC,
    SG_SOURCE_QUERY,
    SG_SOURCE_WEBSOCKET
} sg_source_e;

/* A place where clients put their key. */
typedef struct {
    sg_source_e kind;
    sg_str_t    header; /* empty for the query */
    sg_str_t    text;   /* the query's name, or the prefix of bearer tokens */
} sg_source_t;

typedef struct {
    off_t size;            /* 0: off */
    bool  exceed_is_error; /* exceed=error, rather than a cut */
} sg_cap_conf_t;


/*
 * The value of scrapegate_target, _rendered, _deadline or _job_owner.  Each
 * uses only some of the members.
 */
typedef struct {
    bool                      set; /* the directive was given, even as "off" */
    uint64_t                  amount; /* bytes or ms; 0: off */
    ngx_http_complex_value_t *variable;
    ngx_array_t              *rules; /* of sg_rule_t */
} sg_setting_t;

typedef struct {
    int64_t                   credits;
    ngx_http_complex_value_t *variable;
    int64_t                   rendered;
    int64_t                   cached;
    size_t                    nper;
    sg_field_t                per[SG_MAX_PER];
    char                     *header;
    uint64_t                  every; /* ms; 0: it is charged once */
    sg_conf_line_t            line;
} sg_cost_conf_t;

typedef struct {
    uint64_t       time; /* ms; 0: off */
    sg_conf_line_t line;
} sg_idempotency_conf_t;

typedef enum {
    SG_SERVICE_USAGE,
    SG_SERVICE_ACCOUNT,
    SG_SERVICE_METRICS,
    SG_SERVICE_ADMIN,
    SG_SERVICE_JOBS
} sg_service_e;

/* A route that starts a job in the backend. */
typedef struct {
    ngx_str_t id; /* id, done and cost are paths of JSON fields */
    ngx_str_t done;
    ngx_str_t cost;
    ngx_str_t values; /* of "done", with commas between them */
    ngx_str_t status; /* a URL, or a path on the server that has answered */
    ngx_http_complex_value_t *authorization;
    ngx_int_t                 slots;
    sg_field_t               *slots_field;
    uint64_t                  timeout;
    uint64_t                  grace;
    u_char                   *unstarted; /* FIELD:VALUE,... or NULL */
    u_char                   *failed;    /* likewise */
    bool                      shared;    /* store=shared */
    sg_conf_line_t            line;
} sg_job_start_conf_t;

typedef struct {
    ngx_str_t name;
    ngx_str_t scrape;
    ngx_int_t min_inputs;
} sg_dataset_t;

/* Jobs that the gate runs.  Times are in ms. */
typedef struct {
    ngx_str_t   spool;
    uint64_t    sync_wait;
    uint64_t    retention;
    uint64_t    webhook_timeout;
    off_t       max_download;
    off_t       max_file;
    off_t       webhook_max;
    ngx_array_t allow; /* of ngx_str_t */
    void       *threads;
} sg_jobs_conf_t;

/* A location that the gate answers itself. */
typedef struct {
    sg_service_e    kind;
    ngx_str_t       prefix;
    sg_digest_t    *token; /* NULL: none is needed */
    sg_digest_t    *runner_token;
    sg_jobs_conf_t *jobs;
    sg_conf_line_t  line;
} sg_service_t;

typedef struct sg_catalog_s sg_catalog_t;

typedef struct {
    sg_conf_line_t  accounts_line;
    sg_conf_line_t  ban_line;
    sg_conf_line_t  redis_line;
    sg_conf_line_t  history_line;
    sg_conf_line_t  events_line;
    sg_store_conf_t store;
    sg_rates_t      address_rates;
    ngx_array_t     exempt;  /* of sg_cidr_t */
    ngx_array_t     sources; /* of sg_source_t: those of all gated routes */

    ngx_array_t *target_limits; /* of sg_target_rule_t; may be NULL */
    ngx_array_t *pools;         /* of sg_pool_t, one for each name; likewise */

    /* Of sg_digest_t: the tokens with which runners may sign job tickets. */
    ngx_array_t ticket_tokens;

    sg_catalog_t *catalog;

    ngx_int_t request_id; /* the index of that variable */

    sg_conf_line_t jobs_line;
    bool           used; /* whether any route is gated, or a service */

    bool uses_digest; /* $scrapegate_request_digest is used somewhere */
    bool has_cache;   /* some route has */
} sg_gate_conf_t;

typedef struct {
    ngx_uint_t           mode;
    sg_conf_line_t       mode_line;
    ngx_uint_t           dry_run;
    ngx_array_t         *sources; /* of sg_source_t */
    ngx_flag_t           key_pass;
    ngx_str_t            scope;
    sg_limit_conf_t      limits;
    sg_cap_conf_t       *cap;
    ngx_uint_t           headers;
    ngx_uint_t           error_format;
    ngx_int_t            paused_status;
    ngx_array_t         *cors; /* of ngx_str_t */
    sg_service_t        *service;
    ngx_array_t         *datasets; /* of sg_dataset_t */
    sg_job_start_conf_t *job_start;

    ngx_http_complex_value_t *user;
    ngx_http_complex_value_t *user_workspace;

    sg_carriers_t carriers;
    ngx_array_t  *checks; /* of sg_rule_t */
    sg_setting_t  target;
    sg_setting_t  rendered;
    sg_setting_t  deadline;
    sg_setting_t  job_owner;
    bool          cancels_job;
    ngx_uint_t    private_targets;
    sg_rules_t    rules;           /* compiled from the members above */
    ngx_array_t  *unchecked_types; /* of ngx_str_t */

    ngx_array_t *setters; /* of sg_setter_t, with all of the outer levels */
    ngx_array_t  active_setters; /* those of them that are in force here */
    sg_rules_t   setter_rules;   /* compiled from those, in their order */

    sg_cost_conf_t *cost;
    u_char         *charge_on; /* a flag for each status; NULL: the default */

    sg_outcome_conf_t *outcome; /* may be NULL */

    ngx_str_t egress_via; /* ADDRESS:PORT; empty: off */

    sg_idempotency_conf_t idempotency;
    bool                  has_cache; /* proxy_cache can store its scrapes */
} sg_route_conf_t;


#define sg_gate_conf(r)                                                        \
    ((sg_gate_conf_t *) ngx_http_get_module_main_conf(                         \
        r, ngx_http_scrapegate_module))

#define sg_route_conf(r)                                                       \
    ((sg_route_conf_t *) ngx_http_get_module_loc_conf(                         \
        r, ngx_http_scrapegate_module))


#define sg_route_names_job(route)                                              \
    ((route)->job_owner.variable || (route)->job_owner.rules)

#define sg_route_gives_tickets(route)                                          \
    ((route)->egress_via.len && (route)->mode == SG_MODE_ON)

#define sg_route_reads_answer(route)                                           \
    ((route)->outcome && (route)->outcome->reads_body && !(route)->job_start)

#define sg_gate_exempts(gate, address)                                         \
    sg_cidrs_contain(                                                          \
        &(sg_cidrs_t){ (gate)->exempt.nelts, (gate)->exempt.elts }, address)


extern ngx_module_t ngx_http_scrapegate_module;

#endif
