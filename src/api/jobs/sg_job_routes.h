/*
 * The routes of scrapegate_jobs.  docs/jobs.md describes them.
 */

#ifndef SG_JOB_ROUTES_H
#define SG_JOB_ROUTES_H

#include "api/sg_api.h"


/* The content handler. */
ngx_int_t sg_jobs_handler(ngx_http_request_t *r);

#endif
