#include "sched/inspect.h"

extern const char cpu_switch_suspended[];

KEEP __attribute__((section(".gmpthread"))) static struct inspect_anchor anchor = {
    .magic = INSPECT_MAGIC,
    .self = &anchor,
    .gs = &all_gs,
    .ms = &all_ms,
    .suspended = cpu_switch_suspended,
    .door = cpu_door,
    .door_leave = cpu_door_leave,
    .door_end = cpu_door_end,
    .sigreturn = cpu_sigreturn,
    .layout = INSPECT_LAYOUT,
};
