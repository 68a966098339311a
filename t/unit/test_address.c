#include "unit.h"

#include "core/base/sg_address.h"


static sg_cidr_t
cidr_of(const char *text)
{
    sg_cidr_t cidr;

    assert_null(sg_cidr_parse(sg_cstr(text), &cidr));

    return cidr;
}


static bool
contains(const char *range, const char *address)
{
    sg_cidr_t cidr = cidr_of(range), host = cidr_of(address);

    return sg_cidrs_contain(&(sg_cidrs_t){ 1, &cidr }, &host.address);
}


TEST(cidrs_of_both_families)
{
    sg_cidr_t cidr;

    assert_true(contains("10.1.2.3/8", "10.255.0.1"));
    assert_true(contains("192.0.2.0/24", "::ffff:192.0.2.9"));
    assert_true(contains("2001:db8::/33", "2001:db8:7fff::1"));
    assert_false(contains("2001:db8::/33", "2001:db8:8000::1"));
    assert_false(contains("0.0.0.0/0", "::1"));

    assert_non_null(sg_cidr_parse(sg_literal("10.0.0.0/"), &cidr));
    assert_non_null(sg_cidr_parse(sg_literal("10.0.0/8"), &cidr));
    assert_non_null(sg_cidr_parse(sg_literal("::/129"), &cidr));
    assert_non_null(sg_cidr_parse(sg_literal("10.0.0.1\0"), &cidr));
}


static const char *
dotted(char *buf, uint32_t n, unsigned bits)
{
    (void) sprintf(buf, "%u.%u.%u.%u/%u", n >> 24, n >> 16 & 255, n >> 8 & 255,
                   n & 255, bits);

    return buf;
}


TEST(a_cidr_contains_what_shares_its_bits)
{
    char a[32], b[32];

    for (int i = 0; i < 20000; i++) {
        unsigned bits = unit_random(33), flipped = unit_random(32);
        uint32_t n = unit_random(UINT32_MAX);

        assert_int_equal(contains(dotted(a, n, bits),
                                  dotted(b, n ^ 0x80000000U >> flipped, 32)),
                         flipped >= bits);
    }
}


TEST(a_network_survives_its_text)
{
    char      buf[SG_NETWORK_TEXT_SIZE];
    sg_cidr_t cidr = cidr_of("2001:db8:1:2:3:4:5:6");

    assert_text(sg_network_text(sg_network_of(&cidr.address), buf),
                "2001:db8:1:2::/64");

    for (int i = 0; i < 20000; i++) {
        sg_network_t network = unit_random(UINT64_MAX) << unit_random(64);

        network |= i % 2 ? UINT64_C(0xffffffff00000000) : 0;
        cidr = cidr_of(unit_text(sg_network_text(network, buf)));
        assert_int_equal(sg_network_of(&cidr.address), network);
    }
}
