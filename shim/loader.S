/* The loader's functions search relative to their caller, whom they know by the return address. */
#include "cpu/asm.h"

EXPORT_WITH_HOOK(dlopen, before_dlopen)
EXPORT_WITH_HOOK(dlmopen, before_dlmopen)
EXPORT_WITH_HOOK(dlsym, before_dlsym)
EXPORT_WITH_HOOK(dlvsym, before_dlvsym)
