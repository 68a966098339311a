/*
 * Finds a key or a workspace: in the accounts file, then in the node's cache,
 * and last in Redis.  Searches for the same thing share one lookup, and a
 * worker has only so many lookups at a time.
 */

#ifndef SG_DIRECTORY_H
#define SG_DIRECTORY_H

#include "store/accounts/sg_cache.h"
#include "store/limits/sg_claim.h"


typedef enum {
    SG_SEARCH_DONE,    /* whether or not it has found something */
    SG_SEARCH_UNASKED, /* the node does not know it, and Redis was not to be had */
    SG_SEARCH_UNUSABLE /* it exists, but cannot be used now */
} sg_search_e;

/* What it finds lasts until the search ends. */
typedef struct {
    sg_waiter_t          *waiter;
    sg_search_e           outcome;
    const sg_workspace_t *workspace;
    const sg_key_t       *key;
    sg_account_t         *account;
    ngx_queue_t           queue;
} sg_search_t;


/* Ends a search that began as all zeroes, but for its waiter. */
void sg_search_end(void *data);

/* A search that ends with the pool, or NULL. */
sg_search_t *sg_search_create(ngx_pool_t *pool, sg_waiter_t *waiter);

/*
 * Both return NGX_OK, or NGX_AGAIN and then wake the waiter within Redis's
 * timeout.  Redis is not asked for a claim whose address is blocked; "asker"
 * may be NULL.
 */
ngx_int_t sg_directory_find_key(sg_search_t *search, const sg_digest_t *digest,
                                const sg_claim_t *asker);
ngx_int_t sg_directory_find_workspace(sg_search_t *search, sg_str_t id,
                                      const sg_claim_t *asker);

#endif
