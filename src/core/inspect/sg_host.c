#include "core/inspect/sg_host.h"

#include "core/base/sg_query.h"

#define OPENSSL_SUPPRESS_DEPRECATED

#include <arpa/inet.h>
#include <idn2.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>


#define SG_NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-._"
#define SG_HOSTS_ROOM 65536

static sg_url_e
sg_host_of_address(const sg_address_t *address, sg_host_t *host)
{
    bool ipv4 = sg_address_is_ipv4(address);

    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->byte + (ipv4 ? 12 : 0),
              host->text, sizeof(host->text));
    host->len = strlen(host->text);

    return sg_address_is_private(address) ? SG_URL_PRIVATE : SG_URL_PUBLIC;
}


static void
sg_host_replace(char *name, char from, char to)
{
    for (name = strchr(name, from); name; name = strchr(name + 1, from)) {
        *name = to;
    }
}


/*
 * Returns an international name in ASCII, for idn2_free(), or NULL.  It changes
 * the hyphens in "name".
 */
static char *
sg_host_to_ascii(char *name, int idna)
{
    char *mapped = NULL;
    int   flags = IDN2_NO_ALABEL_ROUNDTRIP;

    /*
     * libidn2 refuses a hyphen at either end of a label, or two after its
     * second character, and browsers do not.  So it gets "+" in their place: no
     * host has one, and Punycode treats both alike.  The flag keeps it from
     * checking its result again, where it would refuse the "+".
     */

    if (strchr(name, '+')) {
        return NULL;
    }

    sg_host_replace(name, '-', '+');

    /*
     * Browsers accept symbols in names too, which only IDNA's transitional
     * rules allow.
     */

    if (idn2_to_ascii_8z(name, &mapped, flags | idna) != IDN2_OK
        && idn2_to_ascii_8z(name, &mapped, flags | IDN2_TRANSITIONAL)
               != IDN2_OK)
    {
        return NULL;
    }

    sg_host_replace(mapped, '+', '-');

    return mapped;
}


/*
 * Normalizes a name to lower-case ASCII as a browser would: it decodes "%41",
 * and maps full-width letters and international names.
 */
static bool
sg_host_spell(sg_str_t raw, int idna, sg_host_t *host)
{
    bool    ascii = true;
    char   *name, *mapped = NULL;
    size_t  i, len;
    uint8_t buf[1024];

    if (raw.len >= sizeof(buf)) {
        return false;
    }

    len = sg_query_unescape(raw, buf).len;
    buf[len] = '\0';
    name = (char *) buf;

    for (i = 0; i < len; i++) {
        buf[i] = buf[i] ? sg_lower(buf[i]) : ' ';
        ascii &= buf[i] < 0x80;
    }

    if (!ascii) {
        name = mapped = sg_host_to_ascii(name, idna);
        if (name == NULL) {
            return false;
        }
    }

    for (len = strlen(name); len && name[len - 1] == '.'; len--) {
        /* void */
    }

    host->len = len <= SG_HOST_MAX && strspn(name, SG_NAME_BYTES) >= len ? len
                                                                         : 0;
    memcpy(host->text, name, host->len);
    host->text[host->len] = '\0';

    idn2_free(mapped);

    return host->len != 0;
}


static sg_url_e
sg_host_of_name(sg_str_t raw, int idna, sg_host_t *host)
{
    const char    *label;
    sg_address_t   address = { { [10] = 0xff, 0xff } };
    struct in_addr ipv4;

    if (!sg_host_spell(raw, idna, host)) {
        return SG_URL_MALFORMED;
    }

    label = strrchr(host->text, '.');
    label = label ? label + 1 : host->text;

    /* A name that ends in a number is an address: 0x7f.1 and 2130706433 too. */

    if (label[strspn(label, "0123456789")] == '\0'
        || strncmp(label, "0x", 2) == 0) {
        if (inet_aton(host->text, &ipv4) == 0) {
            return SG_URL_MALFORMED;
        }

        memcpy(address.byte + 12, &ipv4, 4);

        return sg_host_of_address(&address, host);
    }

    if (sg_str_among(sg_cstr(label),
                     "localhost localdomain ip6-localhost ip6-loopback"))
    {
        return SG_URL_PRIVATE;
    }

    return SG_URL_PUBLIC;
}


static bool
sg_is_port(sg_str_t text)
{
    uint64_t port;

    return text.len == 0
           || (sg_str_take_number(&text, UINT16_MAX, &port) && text.len == 0);
}


static sg_url_e
sg_host_of_authority(sg_str_t text, int idna, sg_host_t *host)
{
    size_t    i;
    sg_str_t  name;
    sg_cidr_t cidr;

    /*
     * Parsers disagree on these bytes: the host of "a\@b" is a for some and b
     * for others, and some drop blanks while others stop at them.
     */

    for (i = 0; i < text.len; i++) {
        if (text.data[i] <= ' ' || text.data[i] == '\\') {
            return SG_URL_MALFORMED;
        }
    }

    while (sg_str_has(text, '@')) {
        (void) sg_str_cut(&text, '@');
    }

    if (!sg_str_has(text, ']') || !sg_str_skip(&text, sg_literal("["))) {
        name = sg_str_cut(&text, ':');

        if (!sg_is_port(text)) {
            return SG_URL_MALFORMED;
        }

        return sg_host_of_name(name, idna, host);
    }

    name = sg_str_cut(&text, ']');

    if (sg_str_cut(&text, ':').len || !sg_is_port(text) || sg_str_has(name, '/')
        || sg_cidr_parse(name, &cidr))
    {
        return SG_URL_MALFORMED;
    }

    return sg_host_of_address(&cidr.address, host);
}


sg_url_e
sg_authority_host(sg_str_t authority, sg_host_t *host)
{
    return sg_host_of_authority(authority, IDN2_NONTRANSITIONAL, host);
}


static sg_str_t
sg_url_until(sg_str_t url, const char *stops)
{
    size_t n;

    for (n = 0; n < url.len && !(url.data[n] && strchr(stops, url.data[n]));
         n++) {
        /* void */
    }

    return sg_str(url.data, n);
}


/*
 * Moves *url past the scheme and its slashes.  Returns false if there is a
 * scheme other than http or https.
 */
static bool
sg_url_take_scheme(sg_str_t *url)
{
    bool     http;
    sg_str_t scheme, rest = *url;

    scheme = sg_url_until(*url, ":/?#@[");

    (void) sg_str_skip(&rest, scheme);

    if (!sg_str_skip(&rest, sg_literal(":"))) {
        (void) sg_str_skip(url, sg_literal("//"));
        return true;
    }

    http = sg_str_among(scheme, "http https");

    /*
     * "example.com:80/" is a host and a port, but "file:80/../etc" is a file.
     */

    if (!http && (rest.len == 0 || rest.data[0] != '/')) {
        return sg_str_has(scheme, '.') && sg_is_port(sg_url_until(rest, "/?#"));
    }

    while (sg_str_skip(&rest, sg_literal("/"))) {
        /* void */
    }

    *url = rest;

    return http;
}


sg_url_e
sg_url_host(sg_str_t url, bool clipped, sg_host_t *host)
{
    bool     http;
    sg_url_e kind;
    sg_str_t authority;

    url = sg_str_trim(url);
    http = sg_url_take_scheme(&url);
    authority = sg_url_until(url, "/?#");

    if (clipped && authority.len == url.len) {
        kind = SG_URL_MALFORMED;

    } else {
        kind = sg_authority_host(authority, host);
    }

    if (kind == SG_URL_MALFORMED) {
        host->len = 0;
    }

    return http ? kind : SG_URL_NOT_HTTP;
}


bool
sg_url_older_host(sg_str_t url, const sg_host_t *host, sg_host_t *older)
{
    if (host->len == 0 || strstr(host->text, "xn--") == NULL) {
        return false;
    }

    url = sg_str_trim(url);
    (void) sg_url_take_scheme(&url);
    url = sg_url_until(url, "/?#");

    return sg_host_of_authority(url, IDN2_TRANSITIONAL, older)
               != SG_URL_MALFORMED
           && !sg_str_eq(sg_host_text(host), sg_host_text(older));
}


bool
sg_url_changes_if_decoded(sg_str_t url, bool clipped)
{
    sg_str_t authority;

    url = sg_str_trim(url);
    (void) sg_url_take_scheme(&url);
    authority = sg_url_until(url, "/?");

    return (clipped && authority.len == url.len) || sg_str_has(authority, '%')
           || sg_str_has(authority, '&')
           || (sg_str_has(authority, '#') && sg_str_has(authority, '@'));
}


uint64_t
sg_host_fingerprint(const sg_host_t *host)
{
    size_t   i;
    SHA_CTX  ctx;
    uint8_t  digest[SHA_DIGEST_LENGTH];
    uint64_t fingerprint = 0;

    SHA1_Init(&ctx);
    SHA1_Update(&ctx, host->text, host->len);
    SHA1_Final(digest, &ctx);

    for (i = 0; i < sizeof(fingerprint); i++) {
        fingerprint = fingerprint << 8 | digest[i];
    }

    return fingerprint;
}


static int
sg_fingerprint_compare(const void *one, const void *two)
{
    uint64_t a = *(const uint64_t *) one, b = *(const uint64_t *) two;

    return (a > b) - (a < b);
}


bool
sg_hosts_sort(sg_hosts_t *hosts)
{
    size_t    i, n;
    uint64_t *all = hosts->fingerprint;

    if (hosts->n < 2) {
        return true;
    }

    qsort(all, hosts->n, sizeof(*all), sg_fingerprint_compare);

    for (i = n = 1; i < hosts->n; i++) {
        if (all[i] != all[n - 1]) {
            all[n++] = all[i];
        }
    }

    hosts->n = n;

    return n <= SG_HOSTS_MAX;
}


bool
sg_hosts_add(sg_hosts_t *hosts, const sg_host_t *host)
{
    size_t    size;
    uint64_t *grown;

    if (hosts->n == SG_HOSTS_ROOM && !sg_hosts_sort(hosts)) {
        return false;
    }

    if (hosts->n == hosts->size) {
        size = hosts->size ? 4 * hosts->size : 4;

        grown = realloc(hosts->fingerprint, size * sizeof(*grown));
        if (grown == NULL) {
            return false;
        }

        hosts->fingerprint = grown;
        hosts->size = size;
    }

    hosts->fingerprint[hosts->n++] = sg_host_fingerprint(host);

    return true;
}


void
sg_hosts_free(sg_hosts_t *hosts)
{
    free(hosts->fingerprint);

    *hosts = (sg_hosts_t){ 0 };
}
