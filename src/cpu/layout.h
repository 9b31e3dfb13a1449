/* Offsets that assembly reads. cpu.h and frame.h check them against the structures. */
#pragma once

#define THREAD_SP 0
#define THREAD_CORE 8
#define THREAD_ATTENTION 16
#define THREAD_IN_RUNTIME 20
#define THREAD_ON_CPU 21
#define THREAD_SCRATCH 24

#define CORE_SPARE_FRAME 0

#define FRAME_REGISTER_BYTES 144
#define FRAME_RSP 120
#define FRAME_RIP 128
#define FRAME_FLAGS 136
#define FRAME_EXACT 144

#define ROUTE_TLS_OFFSET 0
#define ROUTE_AFTER_SITE 8

/* The bit of an M's call state that stops cpu_blocking_syscall. */
#define CALL_ABORTED 8

/* The kernel's own codes for an interrupted call. The program never sees them. */
#define ERESTARTSYS 512    /* restart unless a handler without SA_RESTART runs */
#define ERESTARTNOINTR 513 /* restart always */
#define ERESTARTNOHAND 514 /* restart unless a handler runs */
