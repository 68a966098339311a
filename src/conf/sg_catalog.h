/*
 * The catalog lists the locations that customers can call, in all server blocks.
 * It is made once the configuration has been merged, and the routes for the plan
 * and for usage describe it.
 */

#ifndef SG_CATALOG_H
#define SG_CATALOG_H

#include "conf/sg_conf.h"
#include "nginx_hooks/sg_locations.h"


typedef struct {
    const sg_server_block_t *server;
    const sg_location_t     *location;
    const sg_route_conf_t   *route;

    /*
     * Of sg_str_t: paths that lead here, not escaped.  A regular expression may
     * have none.  A service has one, which ends in a slash.
     */
    ngx_array_t paths;
} sg_catalog_entry_t;

typedef struct {
    ngx_str_t                 name;
    const sg_catalog_entry_t *jobs;   /* the location that offers it */
    const sg_catalog_entry_t *scrape; /* prices its inputs; may be NULL */
} sg_catalog_dataset_t;

struct sg_catalog_s {
    ngx_array_t scrapes;  /* of sg_catalog_entry_t; none is a dry run */
    ngx_array_t services; /* likewise: the locations for accounts and jobs */
    ngx_array_t datasets; /* of sg_catalog_dataset_t */

    /* Of ngx_str_t: the scopes of routes that start or name a backend's job. */
    ngx_array_t job_scopes;
};


/* Sets gate->catalog. */
ngx_int_t sg_catalog_create(ngx_conf_t *cf, sg_gate_conf_t *gate);

#define sg_request_server(r)                                                   \
    ((sg_server_block_t *) ngx_http_get_module_srv_conf(r,                     \
                                                        ngx_http_core_module))

#endif
