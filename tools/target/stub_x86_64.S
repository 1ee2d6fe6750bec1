/* See machine_stub(). %rbx points to a struct stub_request, and %rsp to a signal frame's context. */
	.section .rodata
	.balign	8
	.globl	stub_start, stub_end
	.hidden	stub_start, stub_end
stub_start:
	call	*0(%rbx)		/* errno_location */
	mov	%rax, %r12
	mov	(%r12), %r13d
	mov	8(%rbx), %r14		/* dlerror_offset */
	add	%r12, %r14
	mov	(%r14), %r15
	movq	$0, (%r14)

	mov	32(%rbx), %rdi		/* arguments */
	mov	40(%rbx), %rsi
	mov	48(%rbx), %rdx
	mov	56(%rbx), %rcx
	mov	64(%rbx), %r8
	mov	72(%rbx), %r9
	xor	%eax, %eax
	call	*16(%rbx)		/* function */
	mov	%rax, 80(%rbx)		/* result */
	movslq	(%r12), %rcx
	mov	%rcx, 96(%rbx)		/* error */

	test	%rax, %rax
	jnz	1f
	cmp	%rax, 24(%rbx)		/* on_zero */
	je	1f
	xor	%edi, %edi
	call	*24(%rbx)
	mov	%rax, 88(%rbx)		/* on_zero_result */

1:	mov	%r15, (%r14)
	mov	%r13d, (%r12)
	mov	%rbx, 104(%rbx)		/* done */
	xor	%edi, %edi
	xor	%esi, %esi
	lea	112(%rbx), %rdx		/* timeout */
	xor	%r10d, %r10d
	mov	$271, %eax		/* ppoll */
	syscall
	mov	$15, %eax		/* rt_sigreturn */
	syscall
	.balign	8, 0xcc
stub_end:

	.section .note.GNU-stack, "", @progbits
