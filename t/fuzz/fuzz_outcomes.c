#include "fuzz.h"

#include "../unit/outcome_check.h"


/* An input is a byte of options, the size of the pieces, and an answer. */
int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= 2) {
        (void) check_outcomes(data[0], sg_str(data + 2, size - 2), data[1] + 1);
    }

    return 0;
}
