#include "core/accounts/sg_key_loader.h"


static const char *
sg_take_scope(void *data, sg_str_t text)
{
    sg_scopes_t *scopes = data;

    scopes->name[scopes->n++] = text;

    return sg_id_valid(text) ? NULL : "a scope is " SG_ID_RULE;
}


static bool
sg_load_scopes(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    size_t       i;
    sg_scopes_t *scopes;

    if (sg_reader_get(object, "scopes") == NULL) {
        return true;
    }

    scopes = sg_load_list(ld, object, "scopes", sizeof(sg_scopes_t),
                          sizeof(sg_str_t));
    if (scopes == NULL) {
        return false;
    }

    scopes->name = (sg_str_t *) (scopes + 1);
    key->scopes = scopes;

    if (!sg_reader_strings(&ld->reader, object, "scopes", sg_take_scope,
                           scopes)) {
        return false;
    }

    for (i = 0; i < scopes->n; i++) {
        if (!sg_load_id(ld, "scopes", scopes->name[i], &scopes->name[i])) {
            return false;
        }
    }

    return true;
}


static const char *
sg_take_cidr(void *data, sg_str_t text)
{
    sg_cidrs_t *cidrs = data;

    return sg_cidr_parse(text, &cidrs->cidr[cidrs->n++]);
}


static bool
sg_load_allow(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_cidrs_t *allow;

    if (sg_reader_get(object, "allow") == NULL) {
        return true;
    }

    allow = sg_load_list(ld, object, "allow", sizeof(sg_cidrs_t),
                         sizeof(sg_cidr_t));
    if (allow == NULL) {
        return false;
    }

    allow->cidr = (sg_cidr_t *) (allow + 1);
    key->allow = allow;

    return sg_reader_strings(&ld->reader, object, "allow", sg_take_cidr, allow)
           && (allow->n
               || sg_reader_fail(
                   &ld->reader, "allow",
                   "is empty; leave it out to allow any address"));
}


static bool
sg_load_key_rates(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    bool              within_plan = false;
    sg_rates_t        rates;
    const sg_rates_t *bounds = key->workspace->limits.rates;

    if (!sg_load_rates(ld, object, "rate", &key->rates)
        || !sg_reader_boolean(&ld->reader, object, "rate_within_plan",
                              &within_plan))
    {
        return false;
    }

    if (!within_plan || bounds == NULL || sg_rates_within(key->rates, bounds)) {
        return true;
    }

    rates = *key->rates;
    sg_rates_narrow(&rates, bounds);
    key->rates = sg_arena_copy(ld->arena, &rates, sizeof(rates));

    return sg_load_allocated(ld, key->rates);
}


/* The two fields have its name and its credits. */
static bool
sg_load_ceiling(sg_loader_t *ld, json_t *object, const char *name_field,
                const char *credits_field, const sg_workspace_t *workspace,
                sg_ceiling_t *ceiling)
{
    sg_str_t name;

    if (!sg_reader_require(&ld->reader, object, name_field)
        || !sg_reader_string(&ld->reader, object, name_field, &name))
    {
        return false;
    }

    if (!sg_id_valid(name)) {
        return sg_reader_fail(&ld->reader, name_field, "a name is " SG_ID_RULE);
    }

    ceiling->id = sg_fingerprint(workspace->fingerprint, name) | 1;

    return sg_reader_require(&ld->reader, object, credits_field)
           && sg_reader_integer(&ld->reader, object, credits_field, 0,
                                SG_MAX_CREDITS, &ceiling->monthly_credits);
}


#define sg_has_maker_ceiling(object)                                           \
    (sg_reader_get(object, "maker_ceiling")                                    \
     || sg_reader_get(object, "maker_credits"))


bool
sg_load_ceilings(sg_loader_t *ld, json_t *object,
                 const sg_workspace_t *workspace, sg_ceilings_t *ceilings)
{
    sg_ceiling_t *own = &ceilings->ceiling[0], *makers = &ceilings->ceiling[1];

    if (!sg_load_ceiling(ld, object,
                         sg_reader_get(object, "ceiling") ? "ceiling" : "id",
                         "monthly_credits", workspace, own))
    {
        return false;
    }

    if (!sg_has_maker_ceiling(object)) {
        return true;
    }

    if (!sg_load_ceiling(ld, object, "maker_ceiling", "maker_credits",
                         workspace, makers))
    {
        return false;
    }

    return makers->id != own->id
           || sg_reader_fail(&ld->reader, "maker_ceiling",
                             "is the key's own ceiling");
}


static bool
sg_load_key_ceilings(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_ceilings_t *ceilings;

    if (sg_reader_get(object, "monthly_credits") == NULL
        && sg_reader_get(object, "ceiling") == NULL
        && !sg_has_maker_ceiling(object))
    {
        return true;
    }

    /* The keys that it made would need a third ceiling. */

    if (key->manage && sg_has_maker_ceiling(object)) {
        return sg_reader_fail(&ld->reader, "manage",
                              "is not for a key that spends the credits of "
                              "the key that made it");
    }

    key->ceilings = ceilings = sg_arena_alloc(ld->arena, sizeof(*ceilings));

    return sg_load_allocated(ld, ceilings)
           && sg_load_ceilings(ld, object, key->workspace, ceilings);
}


bool
sg_load_key(sg_loader_t *ld, json_t *object, const sg_workspace_t *workspace,
            sg_key_t *key)
{
    sg_str_t id;

    if (!sg_reader_require(&ld->reader, object, "id")
        || !sg_reader_string(&ld->reader, object, "id", &id)
        || !sg_load_id(ld, "id", id, &key->id))
    {
        return false;
    }

    key->fingerprint = sg_fingerprint(workspace->fingerprint, id);
    key->workspace = workspace;
    key->rates = workspace->limits.rates;
    key->expires = INT64_MAX;

    return sg_reader_time(&ld->reader, object, "expires", &key->expires)
           && sg_reader_boolean(&ld->reader, object, "revoked", &key->revoked)
           && sg_load_scopes(ld, object, key) && sg_load_allow(ld, object, key)
           && sg_reader_boolean(&ld->reader, object, "manage", &key->manage)
           && sg_load_domain_lists(ld, object, &key->domains)
           && sg_load_key_rates(ld, object, key)
           && sg_load_key_ceilings(ld, object, key);
}


bool
sg_load_key_on_next_plan(sg_loader_t *ld, json_t *object, sg_key_t *key)
{
    sg_key_t             *copy;
    const sg_next_plan_t *next = key->workspace->next_plan;

    if (next == NULL) {
        return true;
    }

    key->on_next_plan = copy = sg_arena_copy(ld->arena, key, sizeof(*key));

    return sg_load_allocated(ld, copy)
           && sg_load_key(ld, object, &next->workspace, copy);
}


bool
sg_load_digest(sg_loader_t *ld, json_t *object, sg_digest_t *digest)
{
    sg_str_t hex;

    return sg_reader_require(&ld->reader, object, "sha256")
           && sg_reader_string(&ld->reader, object, "sha256", &hex)
           && (sg_digest_parse(sg_str_trim(hex), digest)
               || sg_reader_fail(&ld->reader, "sha256",
                                 "must be 64 hexadecimal digits: the SHA-256 "
                                 "digest of the key, not the key itself"));
}
