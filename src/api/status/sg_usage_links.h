/*
 * Tells a page where the server has its other routes for customers.  A path that
 * the page guessed could reach a scrape route, and be charged.
 */

#ifndef SG_USAGE_LINKS_H
#define SG_USAGE_LINKS_H

#include "api/sg_api.h"


/* A step that adds "links" to api->answer: those that the caller may use. */
ngx_int_t sg_usage_links(sg_api_t *api);

#endif
