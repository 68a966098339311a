/*
 * Finds a key or a workspace: in the accounts file, then in the node's cache,
 * and last in Redis.  A search belongs to one request, and a lookup is one call
 * to Redis.  Searches for the same account share a lookup, and a worker has
 * 1,024 lookups at a time at most.
 */

#ifndef SG_DIRECTORY_H
#define SG_DIRECTORY_H

#include "store/accounts/sg_cache.h"
#include "store/limits/sg_claim.h"


typedef enum {
    SG_SEARCH_DONE,      /* whether or not it has found something */
    SG_SEARCH_NO_ANSWER, /* it is not cached, and Redis gave no answer */
    SG_SEARCH_UNUSABLE   /* its copy has expired, or does not load */
} sg_search_e;

/*
 * "workspace" and "key" are what it found, or NULL.  They are on the plan that
 * holds now, and last until it ends.
 */
typedef struct {
    sg_waiter_t          *waiter;
    sg_search_e           outcome;
    const sg_workspace_t *workspace;
    const sg_key_t       *key;
    sg_account_t         *account;
    ngx_queue_t           queue;
    sg_waiter_t           dating; /* for the date of a next plan */
} sg_search_t;


/*
 * Ends a search.  One that is not from sg_search_create() must begin as all
 * zeroes but for its waiter, and its owner must call this.
 */
void sg_search_end(void *data);

/* Stops waiting for Redis.  What the search has found already stays valid. */
void sg_search_cancel(sg_search_t *search);

/* A search that ends with the pool, or NULL. */
sg_search_t *sg_search_create(ngx_pool_t *pool, sg_waiter_t *waiter);

/*
 * Both return NGX_OK if the search is done.  Or they return NGX_AGAIN, and wake
 * the waiter within Redis's timeout.  If "claim" is not NULL and its address is
 * blocked, only the file and the cache are searched.
 */
ngx_int_t sg_directory_find_key(sg_search_t *search, const sg_digest_t *digest,
                                const sg_claim_t *claim);
ngx_int_t sg_directory_find_workspace(sg_search_t *search, sg_str_t id,
                                      const sg_claim_t *claim);

#endif
