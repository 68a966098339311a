/*
 * Extracts the host from a URL to scrape, and normalizes it, so that all
 * spellings of a host compare equal.
 */

#ifndef SG_HOST_H
#define SG_HOST_H

#include "core/base/sg_address.h"


#define SG_HOST_MAX  253
#define SG_HOSTS_MAX 50000


typedef struct {
    size_t len;
    char   text[SG_HOST_MAX + 3];
} sg_host_t;

typedef enum {
    SG_URL_PUBLIC,
    SG_URL_PRIVATE,
    SG_URL_NOT_HTTP, /* the host may be empty */
    SG_URL_MALFORMED /* or backends would disagree on its host */
} sg_url_e;

/* The hosts of a request, by their fingerprints.  Starts as all zeroes. */
typedef struct {
    uint64_t *fingerprint;
    size_t    n;
    size_t    size;
} sg_hosts_t;


#define sg_host_text(host) sg_str((host)->text, (host)->len)

/*
 * Extracts and classifies the host.  The scheme may be missing.  Set "clipped"
 * if the text is only the start of the URL.
 */
sg_url_e sg_url_host(sg_str_t url, bool clipped, sg_host_t *host);

/* The same, for "HOST" or "HOST:PORT". */
sg_url_e sg_authority_host(sg_str_t authority, sg_host_t *host);

/*
 * Whether a backend with the IDNA rules of 2003, such as Qt or Scrapy, opens
 * another host than the one above.  It spells a sharp s as "ss", for example.
 */
bool sg_url_older_host(sg_str_t url, const sg_host_t *host, sg_host_t *older);


/*
 * Whether the URL could get another host if a backend decodes its escapes or
 * HTML entities, or escapes its "#", before it opens it.  "http://b%2F@a/" has
 * the host a, but then b.
 */
bool sg_url_changes_if_decoded(sg_str_t url, bool clipped);


/*
 * The first 64 bits of the host's SHA-1, which a Redis script can compute too.
 */
uint64_t sg_host_fingerprint(const sg_host_t *host);

/* Both fail when there are more than SG_HOSTS_MAX, or without memory. */
bool sg_hosts_add(sg_hosts_t *hosts, const sg_host_t *host);
bool sg_hosts_sort(sg_hosts_t *hosts);

void sg_hosts_free(sg_hosts_t *hosts);

#endif
