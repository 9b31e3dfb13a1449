/* The context switch, and the system calls that C cannot make. */
#include "cpu/asm.h"

FUNCTION(cpu_switch_stack)
	PUSH(rbp); PUSH(rbx); PUSH(r12); PUSH(r13); PUSH(r14); PUSH(r15)
	mov %rsp, THREAD_SP(%rdi)
	mov THREAD_SP(%rsi), %rsp
	movb $0, THREAD_ON_CPU(%rdi)	/* from here another M may resume it */
LABEL(cpu_switch_suspended)		/* where a debugger finds a suspended thread */
	POP(r15); POP(r14); POP(r13); POP(r12); POP(rbx); POP(rbp)
	ret
END(cpu_switch_stack)

/* The bottom of a fresh stack: calls r13(r12), which does not return. */
FUNCTION(cpu_thread_begin)
	.cfi_undefined rip
	xor %ebp, %ebp
	and $-16, %rsp
	mov %r12, %rdi
	call *%r13
	ud2
END(cpu_thread_begin)

FUNCTION(cpu_clone)
	PUSH(r12); PUSH(r13)
	mov %rsi, %r13
	mov %rdx, %r12
	mov 0(%rdi), %rax
	mov 16(%rdi), %rsi
	mov 24(%rdi), %rdx
	mov 32(%rdi), %r10
	mov 40(%rdi), %r8
	mov 48(%rdi), %r9
	mov 8(%rdi), %rdi
	syscall
	test %rax, %rax
	jz cpu_thread_begin
	POP(r13); POP(r12)
	ret
END(cpu_clone)

/* No unwind table: unwinders know a signal frame by these very bytes. */
	.text
	nop
LABEL(cpu_sigreturn)
	mov $15, %rax
	syscall

/* The compiler may call these. libc's would overwrite the program's vector registers. */
FUNCTION(memcpy)
	mov %rdi, %rax
	mov %rdx, %rcx
	rep movsb
	ret
END(memcpy)

FUNCTION(memset)
	mov %rdi, %r8
	mov %esi, %eax
	mov %rdx, %rcx
	rep stosb
	mov %r8, %rax
	ret
END(memset)
