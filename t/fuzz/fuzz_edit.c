/*
 * An input is a JSON body.  Once fields are set in it, jansson must find those,
 * all else as it was, and what the rules have seen.
 */

#include "fuzz.h"

#include "../unit/edit_check.h"


int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool whole = edit_check(sg_str(data, size), size + 1);
    bool bytewise = edit_check(sg_str(data, size), 1);

    assert(whole == bytewise);

    return 0;
}
