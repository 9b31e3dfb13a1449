/* dlopen searches relative to its caller, whom it knows by the return address. */
#include "cpu/asm.h"

EXPORT_WITH_HOOK(dlopen, before_dlopen)
