/*
 * The module's configuration: the gate, of which there is one, and its routes.
 */

#ifndef SG_CONF_H
#define SG_CONF_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "store/sg_store.h"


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
    SG_CONCURRENCY_OFF,
    SG_CONCURRENCY_REJECT
} sg_concurrency_e;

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
    off_t size; /* 0: off */
    bool  error;
} sg_cap_conf_t;

/* Where a directive stands, for mistakes that show only once all is read. */
typedef struct {
    u_char    *file;
    ngx_uint_t line;
} sg_place_t;

typedef struct {
    sg_accounts_t  *accounts;
    sg_store_conf_t store;
    sg_rates_t      address_rates;
    ngx_array_t     exempt;  /* of sg_cidr_t */
    ngx_array_t     sources; /* of sg_source_t: those of all gated routes */
    bool            used;    /* whether any route is gated */
} sg_gate_conf_t;

typedef struct {
    ngx_uint_t     mode;
    sg_place_t     mode_place;
    ngx_uint_t     dry_run;
    ngx_array_t   *sources; /* of sg_source_t */
    ngx_flag_t     key_pass;
    ngx_str_t      scope;
    ngx_uint_t     concurrency;
    sg_cap_conf_t *cap;
    ngx_uint_t     headers;
} sg_route_conf_t;


#define sg_gate_conf(r)                                                        \
    ((sg_gate_conf_t *) ngx_http_get_module_main_conf(                         \
        r, ngx_http_scrapegate_module))

#define sg_route_conf(r)                                                       \
    ((sg_route_conf_t *) ngx_http_get_module_loc_conf(                         \
        r, ngx_http_scrapegate_module))


extern ngx_module_t ngx_http_scrapegate_module;

#endif
