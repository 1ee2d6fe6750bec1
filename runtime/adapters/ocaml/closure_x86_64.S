/* The code of an OCaml closure that calls the C function in its third field.
 *
 * OCaml passes the argument in %rax and the closure in %rbx. caml_c_call takes the function in
 * %rax, switches stacks if the version needs it, and returns to our caller. Having no frame, this
 * needs no frame descriptor.
 */
#include <cet.h>

	.text
	.weak	caml_c_call
	.globl	ocaml_closure_code
	.hidden	ocaml_closure_code
	.type	ocaml_closure_code, @function
	.p2align 4
ocaml_closure_code:
	.cfi_startproc
	_CET_ENDBR
	movq	%rax, %rdi
	movq	16(%rbx), %rax
	jmp	*caml_c_call@GOTPCREL(%rip)
	.cfi_endproc
	.size	ocaml_closure_code, . - ocaml_closure_code

	.section .note.GNU-stack, "", @progbits
