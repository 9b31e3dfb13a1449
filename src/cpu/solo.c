#include "cpu/solo.h"

RUN_STATE struct cpu_solo cpu_solo;

extern const struct code_pair __start_solo_operations[], __stop_solo_operations[];

void cpu_restart_solo_operation(ucontext_t *context)
{
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
    for (const struct code_pair *at = __start_solo_operations; at != __stop_solo_operations; at++)
        if (*pc >= code_place(&at->first) && *pc < code_place(&at->second))
            *pc = code_place(&at->first);
}
