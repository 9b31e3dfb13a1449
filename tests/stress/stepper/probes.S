/* Functions that enter the runtime in one way each, with known values in the registers, the flags
 * and the red zone, and record what is there afterwards. probes.h has the layout. */
#include "marks.h"

#define SAVED rbx, rbp, r12, r13, r14, r15
#define GENERAL rdx, rsi, rdi, r8, r9, r10, SAVED
#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define VECTORS_AT 96
#define RED_ZONE_AT 352

.macro mark which
	int3
	nopl \which(%rax)
.endm

.macro label name
	.globl \name
\name:
.endm

.macro begin_probe name
	.p2align 4
	label \name
	.cfi_startproc
.irp r, SAVED
	push %\r; .cfi_adjust_cfa_offset 8; .cfi_rel_offset \r, 0
.endr
	.set at, 0
.irp r, GENERAL
	mov probe_in + at(%rip), %\r; .set at, at + 8
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu probe_in + RED_ZONE_AT + 16 * \n(%rip), %xmm0; movdqu %xmm0, 16 * \n - 128(%rsp)
.endr
.irp n, VECTORS
	movdqu probe_in + VECTORS_AT + 16 * \n(%rip), %xmm\n
.endr
	lea -1(%rdx), %rdx
	stc
	mov $0x80, %al
	dec %al				/* sets OF, clears ZF and SF */
	.p2align 4
	mark MARK_BEGIN
.endm

.macro end_probe
	mark MARK_END
	setc probe_flags(%rip); seto probe_flags + 1(%rip)
	setnz probe_flags + 2(%rip); setns probe_flags + 3(%rip)
	.set at, 0
.irp r, GENERAL
	mov %\r, probe_out + at(%rip); .set at, at + 8
.endr
.irp n, VECTORS
	movdqu %xmm\n, probe_out + VECTORS_AT + 16 * \n(%rip)
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movdqu 16 * \n - 128(%rsp), %xmm0; movdqu %xmm0, probe_out + RED_ZONE_AT + 16 * \n(%rip)
.endr
.irp r, r15, r14, r13, r12, rbp, rbx
	pop %\r; .cfi_adjust_cfa_offset -8; .cfi_restore \r
.endr
	ret
	.cfi_endproc
.endm

/* Running this twice or not at all shows in rdx. */
.macro load_number
	mov probe_number(%rip), %eax
	lea 1(%rdx), %rdx
.endm

	.text
begin_probe probe_replayed_site
	label replayed_instruction
	load_number
	syscall
end_probe

/* A jump before the call leaves nothing to replay. */
begin_probe probe_hopping_site
	load_number
	jmp hopping_instruction
	label hopping_instruction
	syscall
	jmp 1f
	.nops 8
	.p2align 3
1:
end_probe

/* And here no padding is in reach either. */
begin_probe probe_trapping_site
	load_number
	jmp 1f
1:	syscall
end_probe

/* The handler skips the instruction. */
begin_probe probe_fault
	load_number
	ud2
end_probe

	label spoil_vectors
	.cfi_startproc
.irp n, VECTORS
	pcmpeqd %xmm\n, %xmm\n
.endr
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
