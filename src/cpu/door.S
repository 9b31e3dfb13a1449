/* The door: how a G leaves program code for the runtime with every register kept, and returns.
 *
 * The registers go into the M's spare frame, which is the top of a stack of the runtime's own,
 * so the program's stack and its red zone are never touched. Inside, r12 is the G and rbx the
 * frame. The runtime uses no vector register, so those stay in place until a switch.
 *
 * A signal may arrive at any instruction here. At cpu_door the G still counts as running program
 * code. From cpu_door_leave to cpu_door_end the frame is intact and is the M's spare again, so
 * the handler sends the G back to cpu_door_resume (see cpu_divert). */
#include "cpu/asm.h"

.macro describe_frame
	.cfi_def_cfa rbx, 0
	.cfi_offset r8, 0; .cfi_offset r9, 8; .cfi_offset r10, 16; .cfi_offset r11, 24
	.cfi_offset r12, 32; .cfi_offset r13, 40; .cfi_offset r14, 48; .cfi_offset r15, 56
	.cfi_offset rdi, 64; .cfi_offset rsi, 72; .cfi_offset rbp, 80; .cfi_offset rbx, 88
	.cfi_offset rdx, 96; .cfi_offset rax, 104; .cfi_offset rcx, 112
	.cfi_offset rsp, FRAME_RSP; .cfi_offset rip, FRAME_RIP
.endm

/* Loads without moving rsp, which keeps the frame clear of anything pushed later. */
.macro load_registers
	mov 0(%rbx), %r8; mov 8(%rbx), %r9; mov 16(%rbx), %r10; mov 24(%rbx), %r11
	mov 32(%rbx), %r12; mov 40(%rbx), %r13; mov 48(%rbx), %r14; mov 56(%rbx), %r15
	mov 64(%rbx), %rdi; mov 72(%rbx), %rsi; mov 80(%rbx), %rbp
	mov 96(%rbx), %rdx; mov 104(%rbx), %rax; mov 112(%rbx), %rcx; mov 88(%rbx), %rbx
.endm

/* Entered by a jump in place of a syscall instruction: rcx is the G, r11 the return address. */
FUNCTION(cpu_door)
	.cfi_signal_frame
	.cfi_def_cfa rsp, 0
	.cfi_register rip, r11
	movb $1, THREAD_IN_RUNTIME(%rcx)
	mov %rsp, THREAD_SCRATCH(%rcx)
	.cfi_undefined rip
	mov THREAD_CORE(%rcx), %rsp
	mov CORE_SPARE_FRAME(%rsp), %rsp
	lea FRAME_REGISTER_BYTES + 8(%rsp), %rsp
	push $0				/* not exact */
	pushfq
	push %r11			/* rip */
	push THREAD_SCRATCH(%rcx)	/* rsp */
	push %r11			/* rcx, as the instruction would leave it */
	push %rax; push %rdx; push %rbx; push %rbp; push %rsi; push %rdi
	push %r15; push %r14; push %r13; push %r12; push %r11; push %r10; push %r9; push %r8
	mov %rsp, %rbx
	mov %rcx, %r12
	describe_frame
LABEL(cpu_door_dispatch)
	cld
	mov %r12, %rdi
	mov %rbx, %rsi
	/* It leaves by a jump too: after a system call, a return would be mispredicted. */
	lea 1f(%rip), %rax
	push %rax			/* for unwinders */
	jmp door_syscall
1:	ud2

LABEL(cpu_door_resume)
	movb $1, THREAD_IN_RUNTIME(%r12)
	mov %rbx, %rsp
	mov %r12, %rdi
	mov %rbx, %rsi
	call door_attend

LABEL(cpu_door_leave)
	movb $0, THREAD_IN_RUNTIME(%r12)
	cmpl $0, THREAD_ATTENTION(%r12)
	jne cpu_door_resume
	cmpb $0, FRAME_EXACT(%rbx)
	jne 2f
	/* After a system call rcx is free to hold the way back, and only status flags can differ. */
	mov FRAME_FLAGS(%rbx), %eax
	test $0x240500, %eax		/* ID, AC, DF, TF */
	jnz 2f
	ror $8, %ax
	shl $4, %al			/* OF to the sign bit... */
	add %al, %al			/* ...and from there back into OF */
	sahf
	.cfi_undefined rip
	mov FRAME_RSP(%rbx), %rsp
	load_registers
	jmp *%rcx

	/* Only iretq sets rip, rsp and the flags at once with no free register. */
2:	mov %ss, %eax
	push %rax
	push FRAME_RSP(%rbx)
	push FRAME_FLAGS(%rbx)
	mov %cs, %eax
	push %rax
	push FRAME_RIP(%rbx)
	load_registers
	iretq
LABEL(cpu_door_end)
END(cpu_door)

/* cpu_door_call(thread, number, argument): a call through the door from C. */
FUNCTION(cpu_door_call)
	mov %rdi, %rcx
	mov %rsi, %rax
	mov %rdx, %rdi
	lea 1f(%rip), %r11
	jmp cpu_door
1:	ret
END(cpu_door_call)

/* In LEB128, from the start of a ucontext_t to one of its registers. */
#define CONTEXT_OFFSET(index) ((40 + 8 * index) & 0x7f) | 0x80, (40 + 8 * index) >> 7

/* DW_CFA_expression: the register lies at rsp plus that offset. */
.macro saved_in_context register, index
	.cfi_escape 0x10, \register, 3, 0x77, CONTEXT_OFFSET(\index)
.endm

/* Where a signal handler returns to in place of libc's restorer, which cannot be patched: unwinders
 * know it by its bytes. They know this one by its table, which begins a byte early as they look
 * just before a return address. */
	.p2align 4
	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_escape 0x0f, 4, 0x77, CONTEXT_OFFSET(15), 0x06	/* the CFA is the saved rsp */
	saved_in_context 8, 0; saved_in_context 9, 1; saved_in_context 10, 2; saved_in_context 11, 3
	saved_in_context 12, 4; saved_in_context 13, 5; saved_in_context 14, 6; saved_in_context 15, 7
	saved_in_context 5, 8; saved_in_context 4, 9; saved_in_context 6, 10; saved_in_context 3, 11
	saved_in_context 1, 12; saved_in_context 0, 13; saved_in_context 2, 14; saved_in_context 7, 15
	saved_in_context 16, 16
	nop
	.type cpu_restorer, @function
LABEL(cpu_restorer)
	mov $15, %eax			/* rt_sigreturn */
	mov cpu_restorer_route + ROUTE_TLS_OFFSET(%rip), %rcx
	mov cpu_restorer_route + ROUTE_AFTER_SITE(%rip), %r11
	mov %fs:(%rcx), %rcx
	test %rcx, %rcx
	jnz cpu_door
	sub $2, %r11			/* the thread is no G now, so libc makes the call */
	jmp *%r11
END(cpu_restorer)
