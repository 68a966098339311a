#include "core/sg_accounts.h"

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

    return id.len > 0 && id.len <= SG_ID_MAX;
}


bool
sg_accounts_reserve(sg_accounts_t *accounts, size_t nworkspaces, size_t nkeys)
{
    size_t size;

    for (size = 2; size < 2 * nkeys; size *= 2) {
        /* void */
    }

    accounts->index_mask = size - 1;
    accounts->index = sg_arena_alloc(&accounts->arena, size * sizeof(void *));
    accounts->workspaces = sg_arena_alloc(&accounts->arena,
                                          nworkspaces * sizeof(sg_workspace_t));

    return accounts->index && accounts->workspaces;
}


/* The place of a digest in the index, or the empty one where it would go. */
static const sg_key_t **
sg_accounts_place(const sg_accounts_t *accounts, const sg_digest_t *digest)
{
    size_t           i;
    uint64_t         word[4], hash;
    const sg_key_t **place;

    /* Made-up digests, such as 00..01 and 00..02, must spread out too. */

    memcpy(word, digest, sizeof(word));

    for (i = 0, hash = 0; i < 4; i++) {
        hash = (hash ^ word[i] ^ word[i] >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    }

    for (i = hash >> 32; /* void */; i++) {
        place = &accounts->index[i & accounts->index_mask];

        if (*place == NULL || sg_digest_eq(&(*place)->digest, digest)) {
            return place;
        }
    }
}


const sg_key_t *
sg_accounts_add_key(sg_accounts_t *accounts, const sg_key_t *key)
{
    const sg_key_t **place;

    place = sg_accounts_place(accounts, &key->digest);

    if (*place) {
        return *place;
    }

    *place = key;

    return NULL;
}


static int
sg_workspace_compare(const void *one, const void *two)
{
    sg_str_t a = (*(const sg_workspace_t *const *) one)->id;
    sg_str_t b = (*(const sg_workspace_t *const *) two)->id;
    int      order = memcmp(a.data, b.data, a.len < b.len ? a.len : b.len);

    return order ? order : (a.len > b.len) - (a.len < b.len);
}


bool
sg_accounts_finish(sg_accounts_t *accounts)
{
    size_t i;

    accounts->by_id = sg_arena_alloc(&accounts->arena,
                                     accounts->nworkspaces * sizeof(void *));
    if (accounts->by_id == NULL) {
        return false;
    }

    for (i = 0; i < accounts->nworkspaces; i++) {
        accounts->by_id[i] = &accounts->workspaces[i];

        if (sg_is_metered(accounts->by_id[i])) {
            accounts->metered = accounts->by_id[i];
        }
    }

    qsort(accounts->by_id, accounts->nworkspaces, sizeof(void *),
          sg_workspace_compare);

    return true;
}


const sg_workspace_t *
sg_accounts_workspace(const sg_accounts_t *accounts, sg_str_t id)
{
    const sg_workspace_t   wanted = { .id = id }, *key = &wanted;
    const sg_workspace_t **found = NULL;

    if (id.len) {
        found = bsearch(&key, accounts->by_id, accounts->nworkspaces,
                        sizeof(void *), sg_workspace_compare);
    }

    return found ? *found : NULL;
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
    return *sg_accounts_place(accounts, digest);
}


const sg_key_t *
sg_accounts_verify(const sg_accounts_t *accounts, const sg_digest_t *digest,
                   int64_t now)
{
    const sg_key_t *key;

    key = sg_accounts_find(accounts, digest);

    return key && !key->revoked && now < key->expires ? key : NULL;
}


static bool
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


sg_code_e
sg_key_authorize(const sg_key_t *key, const sg_address_t *address,
                 sg_str_t scope)
{
    if (key->allow && !sg_cidrs_contain(key->allow, address)) {
        return SG_IP_NOT_ALLOWED;
    }

    if (key->workspace->suspended) {
        return SG_WORKSPACE_SUSPENDED;
    }

    if (scope.len && key->scopes && !sg_scopes_contain(key->scopes, scope)) {
        return SG_SCOPE_MISSING;
    }

    return SG_PASSED;
}
