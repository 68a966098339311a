#include "core/base/sg_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <string.h>


/*
 * An IPv4 address is stored under the prefix ffff:ffff::/32.  That is
 * multicast, so no IPv6 client can collide with it.
 */
#define SG_NETWORK_IPV4 UINT64_C(0xffffffff00000000)


static const uint8_t sg_mapped[12] = { [10] = 0xff, [11] = 0xff };


static sg_address_t
sg_address_map(const struct in_addr *ipv4)
{
    sg_address_t address;

    memcpy(address.byte, sg_mapped, 12);
    memcpy(address.byte + 12, ipv4, 4);

    return address;
}


sg_address_t
sg_address_of(const struct sockaddr *sa)
{
    sg_address_t address = { 0 };

    if (sa->sa_family == AF_INET) {
        return sg_address_map(&((const struct sockaddr_in *) sa)->sin_addr);
    }

    if (sa->sa_family == AF_INET6) {
        memcpy(&address, &((const struct sockaddr_in6 *) sa)->sin6_addr, 16);
    }

    return address;
}


static sg_address_t
sg_address_mask(sg_address_t address, unsigned bits)
{
    unsigned i;

    for (i = bits / 8; i < 16; i++) {
        address.byte[i] &= i == bits / 8 ? 0xff00 >> bits % 8 : 0;
    }

    return address;
}


static bool
sg_cidr_contains(const sg_cidr_t *cidr, const sg_address_t *address)
{
    sg_address_t masked;

    masked = sg_address_mask(*address, cidr->bits);

    return memcmp(&masked, &cidr->address, sizeof(masked)) == 0;
}


const char *
sg_cidr_parse(sg_str_t text, sg_cidr_t *cidr)
{
    static const char invalid[] =
        "not an address or a CIDR, such as 192.0.2.0/24";

    bool           whole;
    char           buf[INET6_ADDRSTRLEN];
    sg_str_t       host, rest;
    uint64_t       bits, width;
    struct in_addr ipv4;

    rest = text = sg_str_trim(text);
    host = sg_str_cut(&rest, '/');
    whole = host.len == text.len;

    if (host.len == 0 || host.len >= sizeof(buf)
        || memchr(host.data, '\0', host.len))
    {
        return invalid;
    }

    memcpy(buf, host.data, host.len);
    buf[host.len] = '\0';

    if (inet_pton(AF_INET, buf, &ipv4) == 1) {
        cidr->address = sg_address_map(&ipv4);
        width = 32;

    } else if (inet_pton(AF_INET6, buf, &cidr->address) == 1) {
        width = 128;

    } else {
        return invalid;
    }

    bits = width;

    if (!whole && (!sg_str_take_number(&rest, width, &bits) || rest.len)) {
        return invalid;
    }

    cidr->bits = 128 - width + bits;
    cidr->address = sg_address_mask(cidr->address, cidr->bits);

    return NULL;
}


bool
sg_cidrs_contain(const sg_cidrs_t *cidrs, const sg_address_t *address)
{
    size_t i;

    for (i = 0; i < cidrs->n; i++) {
        if (sg_cidr_contains(&cidrs->cidr[i], address)) {
            return true;
        }
    }

    return false;
}


bool
sg_cidrs_cover(const sg_cidrs_t *cidrs, const sg_cidr_t *cidr)
{
    size_t i;

    for (i = 0; i < cidrs->n; i++) {
        if (cidrs->cidr[i].bits <= cidr->bits
            && sg_cidr_contains(&cidrs->cidr[i], &cidr->address))
        {
            return true;
        }
    }

    return false;
}


bool
sg_address_is_ipv4(const sg_address_t *address)
{
    return memcmp(address->byte, sg_mapped, sizeof(sg_mapped)) == 0;
}


sg_network_t
sg_network_of(const sg_address_t *address)
{
    bool         ipv4;
    unsigned     i;
    sg_network_t network;

    ipv4 = sg_address_is_ipv4(address);
    network = 0;

    for (i = ipv4 ? 12 : 0; i < (ipv4 ? 16 : 8); i++) {
        network = network << 8 | address->byte[i];
    }

    return ipv4 ? SG_NETWORK_IPV4 | network : network;
}


sg_str_t
sg_network_text(sg_network_t network, char buf[SG_NETWORK_TEXT_SIZE])
{
    uint8_t  byte[16] = { 0 };
    unsigned i;

    for (i = 0; i < 8; i++) {
        byte[i] = network >> (56 - 8 * i);
    }

    if (network >= SG_NETWORK_IPV4) {
        inet_ntop(AF_INET, byte + 4, buf, INET6_ADDRSTRLEN);

    } else {
        inet_ntop(AF_INET6, byte, buf, INET6_ADDRSTRLEN);
        memcpy(buf + strlen(buf), "/64", sizeof("/64"));
    }

    return sg_cstr(buf);
}


bool
sg_network_parse(sg_str_t text, sg_address_t *address)
{
    sg_cidr_t cidr;

    if (sg_cidr_parse(text, &cidr)) {
        return false;
    }

    *address = cidr.address;

    return cidr.bits == 128
           || (cidr.bits == 64 && !sg_address_is_ipv4(address));
}


#define SG_IPV4(a, b, c, bits)                                                 \
    {                                                                          \
        { { [10] = 0xff, 0xff, a, b, c } }, 96 + (bits)                        \
    }


bool
sg_address_is_private(const sg_address_t *address)
{
    static sg_cidr_t ranges[] = {
        SG_IPV4(0, 0, 0, 8),
        SG_IPV4(10, 0, 0, 8),
        SG_IPV4(100, 64, 0, 10),
        SG_IPV4(127, 0, 0, 8),
        SG_IPV4(169, 254, 0, 16),
        SG_IPV4(172, 16, 0, 12),
        SG_IPV4(192, 0, 0, 24),
        SG_IPV4(192, 168, 0, 16),
        SG_IPV4(198, 18, 0, 15),
        SG_IPV4(224, 0, 0, 3),
        { { { 0 } }, 96 },
        { { { [8] = 0xff, 0xff } }, 96 },
        { { { 0, 0x64, 0xff, 0x9b, 0, 1 } }, 48 },
        { { { 0xfc } }, 7 },
        { { { 0xfe, 0x80 } }, 9 },
        { { { 0xff } }, 8 },
    };

    static const uint8_t nat64[12] = { 0, 0x64, 0xff, 0x9b },
                         six_to_four[2] = { 0x20, 2 };

    sg_address_t inner = { { [10] = 0xff, 0xff } };

    if (memcmp(address, nat64, sizeof(nat64)) == 0) {
        memcpy(inner.byte + 12, address->byte + 12, 4);

    } else if (memcmp(address, six_to_four, sizeof(six_to_four)) == 0) {
        memcpy(inner.byte + 12, address->byte + 2, 4);

    } else {
        inner = *address;
    }

    return sg_cidrs_contain(&(sg_cidrs_t){ sg_countof(ranges), ranges },
                            &inner);
}
