/* See machine_stub(). */
	.section .rodata
	.balign	8
	.globl	stub_start, stub_remainder_end, stub_end
	.hidden	stub_start, stub_remainder_end, stub_end

/* %rbx points to a struct stub_request, and %rsp to a signal frame's context. */
stub_start:
	call	*0(%rbx)		/* errno_location */
	mov	%rax, %r12
	mov	(%r12), %r13d
	mov	8(%rbx), %r14		/* dlerror_offset */
	add	%r12, %r14
	mov	(%r14), %r15
	movq	$0, (%r14)

	mov	128(%rbx), %rdi		/* lock */
	test	%rdi, %rdi
	jz	1f
	lea	152(%rbx), %rsi		/* lock_deadline */
	call	*136(%rbx)		/* timed_lock */
	mov	%eax, 168(%rbx)		/* lock_error */
	test	%eax, %eax
	jnz	3f

1:	mov	32(%rbx), %rdi		/* arguments */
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
	jnz	2f
	cmp	%rax, 24(%rbx)		/* on_zero */
	je	2f
	xor	%edi, %edi
	call	*24(%rbx)
	mov	%rax, 88(%rbx)		/* on_zero_result */

2:	mov	128(%rbx), %rdi		/* lock */
	test	%rdi, %rdi
	jz	3f
	call	*144(%rbx)		/* unlock */

3:	mov	%r15, (%r14)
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

/* %rsp points to a struct remainder_frame, and the registers hold its first call. */
1:	syscall
stub_remainder_end:
	mov	272(%rsp), %rcx		/* after_wait */
	test	%rax, %rax
	cmovz	96(%rsp), %rax		/* on_zero */
	jle	2f
	movq	$0, 272(%rsp)
	test	%rcx, %rcx
	jnz	3f

	add	%rax, 80(%rsp)		/* done */
	cmp	88(%rsp), %rax		/* expected */
	jne	2f
	mov	%rcx, 88(%rsp)
	mov	%rcx, 96(%rsp)
	mov	$24, %ecx		/* second */
	cmpq	$0, 216(%rsp)		/* wait */
	je	3f
	mov	%rcx, 272(%rsp)
	mov	$136, %ecx		/* wait */

3:	lea	80(%rsp, %rcx), %rcx	/* the call at that offset in the remainder */
	mov	(%rcx), %rax
	mov	8(%rcx), %rdi
	mov	16(%rcx), %rsi
	mov	24(%rcx), %rdx
	mov	32(%rcx), %r10
	mov	40(%rcx), %r8
	mov	48(%rcx), %r9
	jmp	1b

2:	cmpq	$0, 80(%rsp)		/* done */
	cmovg	80(%rsp), %rax
	pop	%rcx			/* original */
	pop	%rdi
	pop	%rsi
	pop	%rdx
	pop	%r10
	pop	%r8
	pop	%r9
	pop	%rcx			/* pc, which a system call leaves there too */
	popfq
	pop	%rsp
	notrack jmp *%rcx
	.balign	8, 0xcc
stub_end:

	.section .note.GNU-stack, "", @progbits
