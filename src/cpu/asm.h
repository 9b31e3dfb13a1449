/* Boilerplate of the assembly files. */
/* clang-format off */
#include "cpu/layout.h"

#define LABEL(name) .globl name; .hidden name; name:
#define FUNCTION(name) .text; .p2align 4; .type name, @function; LABEL(name) .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define PUSH(reg) push %reg; .cfi_adjust_cfa_offset 8; .cfi_rel_offset reg, 0
#define POP(reg) pop %reg; .cfi_adjust_cfa_offset -8; .cfi_restore reg

.section .note.GNU-stack, "", @progbits

/* Exports a function of up to three arguments that calls hook with them, and then jumps to what that
 * returns, leaving no trace on the stack. */
#define EXPORT_WITH_HOOK(name, hook) \
	.text; .globl name; .type name, @function; name: .cfi_startproc; \
	PUSH(rdi); PUSH(rsi); PUSH(rdx); call hook; POP(rdx); POP(rsi); POP(rdi); jmp *%rax; END(name)
