/*
 * The servers and locations of nginx's configuration, once it has been merged.
 */

#ifndef SG_LOCATIONS_H
#define SG_LOCATIONS_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "core/base/sg_str.h"


typedef ngx_http_core_srv_conf_t sg_server_block_t;
typedef ngx_http_core_loc_conf_t sg_location_t;


#if (NGX_PCRE)
#define sg_location_is_regex(location) ((location)->regex != NULL)
#else
#define sg_location_is_regex(location) false
#endif

/*
 * Adds a pointer to each location of the server that has a path or a regular
 * expression.  Nested ones follow the one around them.
 */
ngx_int_t sg_locations_list(const sg_server_block_t *server, ngx_array_t *list);

/*
 * The location that nginx chooses for a decoded path.  If none matches, that is
 * the server's own level.
 */
sg_location_t *sg_location_find(const sg_server_block_t *server, sg_str_t path);

/*
 * False if no client's request gets to this location's access phase: it is
 * internal, or begins with "return".  Also false if it has no content handler,
 * and either begins with "rewrite" or is there for the locations inside it.
 */
bool sg_location_takes_requests(ngx_conf_t *cf, const sg_location_t *location);

/*
 * The server that would answer at the URL's host and port, or NULL if none
 * listens on that port.  Only for as long as the configuration is being read.
 */
sg_server_block_t *sg_server_block_find(ngx_conf_t *cf, const ngx_url_t *url);

#endif
