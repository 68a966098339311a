#include "core/inspect/sg_domains.h"

#include <stdlib.h>


static int
sg_domain_compare(const void *one, const void *two)
{
    return sg_str_compare(*(const sg_str_t *) one, *(const sg_str_t *) two);
}


void
sg_domains_sort(sg_domains_t *domains)
{
    if (domains->n) {
        qsort(domains->name, domains->n, sizeof(sg_str_t), sg_domain_compare);
    }
}


/*
 * The host must be normalized.  No name ends in a number, so a part of an
 * address matches none.
 */
static bool
sg_domains_cover(const sg_domains_t *domains, sg_str_t host)
{
    for (/* void */; domains->n && host.len; (void) sg_str_cut(&host, '.')) {
        if (bsearch(&host, domains->name, domains->n, sizeof(sg_str_t),
                    sg_domain_compare))
        {
            return true;
        }
    }

    return false;
}


bool
sg_domains_cover_all(const sg_domains_t *domains, const sg_domains_t *others)
{
    size_t i;

    for (i = 0; i < others->n; i++) {
        if (!sg_domains_cover(domains, others->name[i])) {
            return false;
        }
    }

    return true;
}


bool
sg_domain_lists_permit(const sg_domain_lists_t *lists, sg_str_t host)
{
    if (lists == NULL) {
        return true;
    }

    return host.len && !sg_domains_cover(&lists->deny, host)
           && (lists->allow.n == 0 || sg_domains_cover(&lists->allow, host));
}
