#include "unit.h"

#include "jobs/sg_destination.h"


static bool
allowed(const char *text, const char *allow)
{
    bool      result;
    json_t   *list = json_loads(allow, 0, NULL);
    sg_cidr_t cidr;

    assert_non_null(list);
    assert_null(sg_cidr_parse(sg_cstr(text), &cidr));

    result = sg_destination_allowed(&cidr.address, list);
    json_decref(list);

    return result;
}


TEST(a_delivery_goes_to_public_addresses_only)
{
    /* clang-format off */
    static const char *const refused[] = {
        "0.0.0.0", "127.0.0.1", "127.255.255.255", "10.0.0.0", "10.255.255.255",
        "172.16.0.0", "172.31.255.255", "192.168.0.1", "169.254.0.0",
        "169.254.255.255", "100.64.0.0", "100.127.255.255", "224.0.0.1",
        "255.255.255.255", "::", "::1", "fe80::1", "fc00::1", "fdff::1", "ff02::1",
        "::ffff:127.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1",
    };
    static const char *const open[] = {
        "9.255.255.255", "11.0.0.0", "126.255.255.255", "128.0.0.0",
        "172.15.255.255", "172.32.0.0", "169.253.255.255", "169.255.0.0",
        "100.63.255.255", "100.128.0.0", "2600::1", "::ffff:11.0.0.0",
    };
    /* clang-format on */

    for (size_t i = 0; i < sg_countof(refused); i++) {
        assert_string_equal(allowed(refused[i], "[]") ? refused[i] : "", "");
    }

    for (size_t i = 0; i < sg_countof(open); i++) {
        assert_string_equal(allowed(open[i], "[]") ? "" : open[i], "");
    }
}


TEST(deliver_allow_opens_what_it_covers)
{
    const char *allow = "[\"10.1.0.0/16\", \"fd00::/64\"]";

    assert_true(allowed("10.1.255.255", allow));
    assert_true(allowed("::ffff:10.1.0.0", allow));
    assert_true(allowed("fd00::1", allow));
    assert_true(allowed("11.0.0.0", allow));
    assert_false(allowed("10.2.0.0", allow));
    assert_false(allowed("fd00:0:0:1::1", allow));
    assert_false(allowed("127.0.0.1", allow));
}
