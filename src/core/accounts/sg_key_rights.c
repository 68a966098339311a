#include "core/accounts/sg_key_rights.h"


static bool
sg_scopes_within(const sg_scopes_t *scopes, const sg_scopes_t *bounds)
{
    size_t i;

    if (bounds == NULL || scopes == NULL) {
        return bounds == NULL;
    }

    for (i = 0; i < scopes->n; i++) {
        if (!sg_scopes_contain(bounds, scopes->name[i])) {
            return false;
        }
    }

    return true;
}


static bool
sg_addresses_within(const sg_cidrs_t *allow, const sg_cidrs_t *bounds)
{
    size_t i;

    if (bounds == NULL || allow == NULL) {
        return bounds == NULL;
    }

    for (i = 0; i < allow->n; i++) {
        if (!sg_cidrs_cover(bounds, &allow->cidr[i])) {
            return false;
        }
    }

    return true;
}


static bool
sg_ceilings_within(const sg_ceilings_t *ceilings, const sg_ceilings_t *bounds)
{
    size_t              i;
    const sg_ceiling_t *bound;

    if (bounds == NULL || ceilings == NULL) {
        return bounds == NULL;
    }

    bound = &bounds->ceiling[0];

    for (i = 0; i < SG_CEILINGS_MAX; i++) {
        if (ceilings->ceiling[i].monthly_credits > bound->monthly_credits) {
            return false;
        }

        if (ceilings->ceiling[i].id == bound->id) {
            return true;
        }
    }

    return false;
}


static const char *
sg_domains_excess(const sg_domain_lists_t *lists,
                  const sg_domain_lists_t *bounds)
{
    static const sg_domain_lists_t none;

    if (bounds == NULL) {
        return NULL;
    }

    if (lists == NULL) {
        lists = &none;
    }

    if (bounds->allow.n
        && (lists->allow.n == 0
            || !sg_domains_cover_all(&bounds->allow, &lists->allow)))
    {
        return "allow_domains";
    }

    if (!sg_domains_cover_all(&lists->deny, &bounds->deny)) {
        return "deny_domains";
    }

    return NULL;
}


const char *
sg_key_excess(const sg_key_t *key, const sg_key_t *manager)
{
    if (key->manage && !manager->manage) {
        return "manage";
    }

    if (key->expires > manager->expires) {
        return "expires";
    }

    if (!sg_scopes_within(key->scopes, manager->scopes)) {
        return "scopes";
    }

    if (!sg_addresses_within(key->allow, manager->allow)) {
        return "allow";
    }

    if (!sg_rates_within(key->rates, manager->rates)) {
        return "rate";
    }

    if (!sg_ceilings_within(key->ceilings, manager->ceilings)) {
        return "monthly_credits";
    }

    return sg_domains_excess(key->domains, manager->domains);
}


bool
sg_key_is_restricted(const sg_key_t *key)
{
    return !key->manage && (key->ceilings || key->domains);
}
