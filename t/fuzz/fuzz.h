/*
 * Each fuzz_NAME.c is a libFuzzer target.  Each line of seeds/NAME is a first
 * input, with printf's escapes.
 */

#ifndef FUZZ_H
#define FUZZ_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/sg_str.h"


int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
