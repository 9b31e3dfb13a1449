/* Built with AddressSanitizer, whose runtime has its own idea of each thread. */
#include "harness/harness.h"

#include <sanitizer/asan_interface.h>

/* The leak checker needs ptrace, which containers often refuse, so the case ends without it. */
NATIVE_CASE(address_sanitizer)
{
    char *block = calloc(1, 1);
    CHECK(block && __asan_address_is_poisoned(block + 1));
    free(block);
    check_threads_cooperate();
    dprintf(STDOUT_FILENO, "ok\n");
    _exit(EXIT_SUCCESS);
}
