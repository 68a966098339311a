/*
 * Client addresses and CIDRs.  IPv4 is kept in its IPv6-mapped form, so both
 * spellings of an address are one.
 */

#ifndef SG_ADDRESS_H
#define SG_ADDRESS_H

#include "core/base/sg_str.h"

#include <sys/socket.h>


#define SG_NETWORK_TEXT_SIZE 50


typedef struct {
    uint8_t byte[16];
} sg_address_t;

typedef struct {
    sg_address_t address;
    unsigned     bits;
} sg_cidr_t;

typedef struct {
    size_t     n;
    sg_cidr_t *cidr;
} sg_cidrs_t;

/* What counts as one client: an IPv4 address or an IPv6 /64. */
typedef uint64_t sg_network_t;


/* Other families, such as unix sockets, give "::". */
sg_address_t sg_address_of(const struct sockaddr *sa);

/* Returns NULL, or else what is wrong with the text. */
const char *sg_cidr_parse(sg_str_t text, sg_cidr_t *cidr);

bool sg_cidrs_contain(const sg_cidrs_t *cidrs, const sg_address_t *address);

/* Whether one of them contains all addresses of the CIDR. */
bool sg_cidrs_cover(const sg_cidrs_t *cidrs, const sg_cidr_t *cidr);

bool sg_address_is_ipv4(const sg_address_t *address);

sg_network_t sg_network_of(const sg_address_t *address);

/* One address, or an IPv6 /64. */
#define SG_NETWORK_RULE "must be one IP address, or an IPv6 /64"
bool sg_network_parse(sg_str_t text, sg_address_t *address);

/* "192.0.2.1" or "2001:db8::/64", which sg_cidr_parse() reads back. */
sg_str_t sg_network_text(sg_network_t network, char buf[SG_NETWORK_TEXT_SIZE]);

/* Loopback, private, link-local, or in another way not on the Internet. */
bool sg_address_is_private(const sg_address_t *address);

#endif
