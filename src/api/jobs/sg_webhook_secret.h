/*
 * The secret with which a workspace's webhooks are signed.  Both the admin API
 * and the job routes use these steps.
 */

#ifndef SG_WEBHOOK_SECRET_H
#define SG_WEBHOOK_SECRET_H

#include "api/sg_api.h"


/* A random secret in the format of Standard Webhooks, or NULL on failure. */
json_t *sg_webhook_secret_create(void);

/*
 * Asks Redis for the secret of api->workspace.  For a POST, or if there is none
 * yet, it first stores the body's "secret" or else a random one.
 */
ngx_int_t sg_jobs_secret_get_or_set(sg_api_t *api);
ngx_int_t sg_jobs_secret_show(sg_api_t *api);

/* These answer with all the secrets that sign, and make none. */
ngx_int_t sg_jobs_secrets_list(sg_api_t *api);
ngx_int_t sg_jobs_secrets_listed(sg_api_t *api);

/*
 * Turns a claim's secrets, as work.lua gives them, into an object with the one
 * in force as "signing", and a list "also_signing" if there are others.
 */
json_t *sg_webhook_secrets_for_runner(sg_str_t words);

#endif
