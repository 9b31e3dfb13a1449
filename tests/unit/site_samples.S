/* Functions for the patcher. Each returns the result of getpid, and is listed in `samples` with
 * the plan that it should get: label 7 is its call, 8 the replay and 9 the hole. */
#include "cpu/asm.h"

#include <sys/syscall.h>

	.section .data.rel.ro
	.balign 8
LABEL(samples)
	.set count, 0
	.text
	.balign 4096
LABEL(samples_text)

.macro sample
	.balign 16, 0xcc
5:
.endm

.macro expect replay=0, hole=0
6:	.pushsection .data.rel.ro
	.quad 5b, 6b, 7b, \replay, \hole
	.set count, count + 1
	.popsection
.endm

/* In three bytes, too few for a jump. */
.macro short_number
	push $SYS_getpid
	pop %rax
.endm

.macro padding
	.nops 5
	.balign 8
.endm

	sample			/* 0: the usual wrapper */
8:	mov $SYS_getpid, %eax
7:	syscall
	ret
	expect replay=8b

	sample			/* 1: the last long instruction, and the short ones after it */
	mov $1, %edx
8:	movabs $SYS_getpid - 2, %rax
	add %edx, %eax
	inc %eax
7:	syscall
	ret
	expect replay=8b

	sample			/* 2: an operand that is relative to rip */
8:	mov number(%rip), %eax
7:	syscall
	ret
	expect replay=8b

	sample			/* 3: no long instruction */
	short_number
7:	syscall
	ret
9:	padding
	expect hole=9b

	sample			/* 4: a branch after the long one, and padding before the call */
	mov $SYS_getpid, %eax
	jmp 7f
9:	padding
	test %eax, %eax
	jz 7f
7:	syscall
	ret
	expect hole=9b

	sample			/* 5: the long one straddles a fetch window */
	.rept 15; cld; .endr
	mov $SYS_getpid, %eax
7:	syscall
	ret
	expect

	sample			/* 6: the long one and the padding are too far away */
	mov $SYS_getpid, %eax
	.rept 60; cld; .endr
7:	syscall
	.rept 130; cld; .endr
	ret
	padding
	expect

	sample			/* 7: padding that is fallen into */
	short_number
7:	syscall
	padding
	ret
	expect

	sample			/* 8: padding that is jumped into */
	short_number
7:	syscall
	jmp 1f
1:	padding
	ret
	expect

	sample			/* 9: too little padding */
	short_number
7:	syscall
	ret
	.balign 8
	expect

	.balign 4096, 0xcc
LABEL(samples_text_end)

/* Stands in for the door: makes no call, and returns its number plus the G. */
FUNCTION(sample_door)
	add %rcx, %rax
	jmp *%r11
END(sample_door)

	.section .data.rel.ro
LABEL(sample_count)
	.long count
number:	.long SYS_getpid
