/* What the fuzz targets share. Beyond the sanitizers' checks, each asserts what must hold of any
 * result. */
#pragma once

#include "base.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
