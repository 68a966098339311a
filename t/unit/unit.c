#include "unit.h"


static struct CMUnitTest tests[256];
static size_t            ntests;
static unsigned short    generator[3];


static int
reseed(void **state)
{
    const char   *text = getenv("SG_SEED");
    unsigned long seed = text ? strtoul(text, NULL, 10) : 1;

    generator[0] = 0x330e;
    generator[1] = seed;
    generator[2] = seed >> 16;

    return 0;
}


void
unit_add(struct CMUnitTest test)
{
    if (ntests == sg_countof(tests)) {
        abort();
    }

    test.setup_func = reseed;
    tests[ntests++] = test;
}


const char *
unit_text(sg_str_t s)
{
    static char text[1024];

    (void) snprintf(text, sizeof(text), "%.*s", (int) s.len,
                    s.len ? (const char *) s.data : "");

    return text;
}


uint64_t
unit_random(uint64_t bound)
{
    uint64_t high = nrand48(generator);

    return (high << 31 | nrand48(generator)) % bound;
}


int
main(void)
{
    return _cmocka_run_group_tests("core", tests, ntests, NULL, NULL) != 0;
}
