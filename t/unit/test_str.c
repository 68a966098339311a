#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/sg_digest.h"


static void
check_number(uint64_t n)
{
    char    expected[SG_NUMBER_SIZE + 1];
    uint8_t text[SG_NUMBER_SIZE];
    int     len = snprintf(expected, sizeof(expected), "%" PRIu64, n);

    assert_int_equal(sg_put_number(text, n) - text, len);
    assert_memory_equal(text, expected, len);
}


TEST(numbers_of_every_length_are_written_as_printf_does)
{
    uint64_t power = 1;

    for (int digits = 1; digits <= SG_NUMBER_SIZE; digits++, power *= 10) {
        check_number(power - 1);
        check_number(power);
        check_number(power + unit_random(power / 2 + 1));
    }

    check_number(UINT64_MAX);
}


TEST(digests_that_differ_in_any_bit_are_not_equal)
{
    sg_digest_t other, digest = sg_digest(sg_literal("text"));

    for (int bit = 0; bit < 8 * SG_DIGEST_SIZE; bit++) {
        other = digest;
        assert_true(sg_digest_eq(&digest, &other));

        other.byte[bit / 8] ^= 1 << bit % 8;
        assert_false(sg_digest_eq(&digest, &other));
    }
}
