/*
 * The domains that a key or a workspace may scrape, and those that it may not.
 * A name covers that host and the hosts under it.
 */

#ifndef SG_DOMAINS_H
#define SG_DOMAINS_H

#include "core/base/sg_str.h"


typedef struct {
    size_t    n;
    sg_str_t *name; /* from sg_target_name(), and sorted by sg_domains_sort() */
} sg_domains_t;

/* At least one of the two has a name. */
typedef struct {
    sg_domains_t allow; /* empty: any host that is not denied */
    sg_domains_t deny;
} sg_domain_lists_t;


void sg_domains_sort(sg_domains_t *domains);

/* Whether each of the others is one of the domains, or under one. */
bool sg_domains_cover_all(const sg_domains_t *domains,
                          const sg_domains_t *others);

/* NULL permits any host.  Otherwise an empty host is never permitted. */
bool sg_domain_lists_permit(const sg_domain_lists_t *lists, sg_str_t host);

#endif
