#include "core/accounts/sg_accounts.h"

#include <stdlib.h>
#include <string.h>


bool
sg_id_valid(sg_str_t id)
{
    size_t  i;
    uint8_t ch;

    for (i = 0; i < id.len; i++) {
        ch = sg_lower(id.data[i]);

        if (!(ch >= 'a' && ch <= 'z') && !(ch >= '0' && ch <= '9')
            && (ch == '\0' || strchr("._-@+:", ch) == NULL))
        {
            return false;
        }
    }

    /* "." and ".." cannot be used as a segment of a URL's path. */

    return id.len > 0 && id.len <= SG_ID_MAX && !sg_str_among(id, ". ..");
}


bool
sg_accounts_reserve(sg_accounts_t *accounts, size_t nplans, size_t nworkspaces,
                    size_t nkeys)
{
    size_t size;

    for (size = 2; size < 2 * nkeys; size *= 2) {
        /* void */
    }

    accounts->index_mask = size - 1;
    accounts->index = sg_arena_alloc(&accounts->arena, size * sizeof(void *));
    accounts->workspaces = sg_arena_alloc(&accounts->arena,
                                          nworkspaces * sizeof(sg_workspace_t));
    accounts->by_id = sg_arena_alloc(&accounts->arena,
                                     nworkspaces * sizeof(void *));
    accounts->plans = sg_arena_alloc(&accounts->arena,
                                     nplans * sizeof(sg_plan_t));

    return accounts->index && accounts->workspaces && accounts->by_id
           && accounts->plans;
}


/*
 * Returns the index's element that has the digest, or the empty one where it
 * would go.
 */
static const sg_key_t **
sg_accounts_index_entry(const sg_accounts_t *accounts,
                        const sg_digest_t   *digest)
{
    size_t           i;
    uint64_t         word[4], hash;
    const sg_key_t **entry;

    /*
     * All four words are hashed, since imported digests need not be random
     * (00..01, 00..02).
     */

    memcpy(word, digest, sizeof(word));

    for (i = 0, hash = 0; i < 4; i++) {
        hash = (hash ^ word[i] ^ word[i] >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    }

    for (i = hash >> 32; /* void */; i++) {
        entry = &accounts->index[i & accounts->index_mask];

        if (*entry == NULL || sg_digest_eq(&(*entry)->digest, digest)) {
            return entry;
        }
    }
}


const sg_key_t *
sg_accounts_add_key(sg_accounts_t *accounts, const sg_key_t *key)
{
    const sg_key_t **entry;

    entry = sg_accounts_index_entry(accounts, &key->digest);

    if (*entry) {
        return *entry;
    }

    *entry = key;

    if (key->ceilings) {
        accounts->with_ceiling = key;
    }

    return NULL;
}


static int
sg_plan_compare(const void *one, const void *two)
{
    return sg_str_compare(((const sg_plan_t *) one)->id,
                          ((const sg_plan_t *) two)->id);
}


static int
sg_workspace_compare(const void *one, const void *two)
{
    return sg_str_compare((*(const sg_workspace_t *const *) one)->id,
                          (*(const sg_workspace_t *const *) two)->id);
}


void
sg_accounts_sort(sg_accounts_t *accounts)
{
    size_t                i;
    const sg_next_plan_t *next;

    for (i = 0; i < accounts->nworkspaces; i++) {
        accounts->by_id[i] = &accounts->workspaces[i];
        next = accounts->by_id[i]->next_plan;

        if (sg_is_metered(accounts->by_id[i])
            || (next && sg_is_metered(&next->workspace)))
        {
            accounts->metered = accounts->by_id[i];
        }

        if (next && next->starts == SG_UNDATED) {
            accounts->undated = accounts->by_id[i];
        }
    }

    qsort(accounts->plans, accounts->nplans, sizeof(sg_plan_t),
          sg_plan_compare);
    qsort(accounts->by_id, accounts->nworkspaces, sizeof(void *),
          sg_workspace_compare);
}


const sg_plan_t *
sg_accounts_plan(const sg_accounts_t *accounts, sg_str_t id)
{
    return bsearch(&(sg_plan_t){ .id = id }, accounts->plans, accounts->nplans,
                   sizeof(sg_plan_t), sg_plan_compare);
}


size_t
sg_accounts_after(const sg_accounts_t *accounts, sg_str_t id)
{
    size_t low = 0, high = accounts->nworkspaces, middle;

    while (low < high) {
        middle = (low + high) / 2;

        if (sg_str_compare(accounts->by_id[middle]->id, id) > 0) {
            high = middle;

        } else {
            low = middle + 1;
        }
    }

    return low;
}


const sg_workspace_t *
sg_accounts_workspace(const sg_accounts_t *accounts, sg_str_t id)
{
    size_t next = sg_accounts_after(accounts, id);

    if (next && sg_str_eq(accounts->by_id[next - 1]->id, id)) {
        return accounts->by_id[next - 1];
    }

    return NULL;
}


void
sg_accounts_free(sg_accounts_t *accounts)
{
    sg_arena_free(&accounts->arena);

    *accounts = (sg_accounts_t){ 0 };
}


const sg_key_t *
sg_accounts_find(const sg_accounts_t *accounts, const sg_digest_t *digest)
{
    return *sg_accounts_index_entry(accounts, digest);
}


bool
sg_key_valid(const sg_key_t *key, int64_t now)
{
    return key && !key->revoked && now < key->expires;
}


bool
sg_scopes_contain(const sg_scopes_t *scopes, sg_str_t scope)
{
    size_t i;

    for (i = 0; i < scopes->n; i++) {
        if (sg_str_eq(scopes->name[i], scope)) {
            return true;
        }
    }

    return false;
}


bool
sg_key_has_scope(const sg_key_t *key, sg_str_t scope)
{
    return scope.len == 0 || key->scopes == NULL
           || sg_scopes_contain(key->scopes, scope);
}


sg_code_e
sg_key_authorize(const sg_key_t *key, const sg_address_t *address,
                 sg_str_t scope)
{
    if (address && key->allow && !sg_cidrs_contain(key->allow, address)) {
        return SG_IP_NOT_ALLOWED;
    }

    if (key->workspace->suspended) {
        return SG_WORKSPACE_SUSPENDED;
    }

    if (!sg_key_has_scope(key, scope)) {
        return SG_SCOPE_MISSING;
    }

    return SG_PASSED;
}
