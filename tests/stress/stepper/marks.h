/* A mark is a breakpoint, then a nop whose last byte tells the tracer which it is. */
#pragma once

#define MARK_BEGIN 1 /* of the window: the code that is stepped through */
#define MARK_END 2
#define MARK_READY 3 /* the sender stands by */
#define MARK_SENT 4
#define MARK_BYTE 3 /* its offset in the nop */

#ifndef __ASSEMBLER__
#define MARK(mark) __asm__ volatile("int3; nopl %c0(%%rax)" : : "i"(mark) : "memory")
#endif
