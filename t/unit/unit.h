/*
 * What the unit tests share.  SG_SEED in the environment picks other random
 * cases for the property tests.
 */

#ifndef UNIT_H
#define UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/sg_str.h"


/* Defines a test and adds it to those that main() runs. */
#define TEST(name)                                                             \
    static void                              name(void **state);               \
    __attribute__((constructor)) static void add_##name(void)                  \
    {                                                                          \
        unit_add((struct CMUnitTest) cmocka_unit_test(name));                  \
    }                                                                          \
    static void name(void **state)

#define assert_text(s, expected) assert_string_equal(unit_text(s), expected)


void unit_add(struct CMUnitTest test);

/* Returns a C string that is valid until the next call. */
const char *unit_text(sg_str_t s);

/* From 0 to below "bound"; each test starts from the same seed. */
uint64_t unit_random(uint64_t bound);

#endif
