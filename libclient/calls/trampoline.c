/*
 * Opening and closing a call are restartable sequences, like those of writer/rseq.h, and write what
 * write_call() and write_end_at() would. They use no vector register. Anything unusual goes to C:
 * from a sled by way of calls_save_and_call, and from a hook by a jump.
 */
#include "libclient/calls/trampoline.h"

#ifdef __x86_64__

#include "libclient/writer/rseq.h"

#ifndef RSEQ_SIG
#define RSEQ_SIG 0 /* no block is ever open, so no sequence is armed */
#endif

#define SYMBOL(name, value) __asm__(".set .L" #name ", %c0" : : "i"(value))
#define FIELD(type, member) SYMBOL(type##_##member, offsetof(struct type, member))

__attribute__((used)) static void define_constants(void)
{
	FIELD(self, thread);
	FIELD(thread, open);
	FIELD(thread, quick_end);
	FIELD(thread, frames);
	FIELD(thread, frame_count);
	FIELD(thread, block);
	FIELD(thread, slot);
	FIELD(segment_block, commit);
	FIELD(segment_thread, spans);
	FIELD(function, gate);
	FIELD(function, tag);
	FIELD(function, key);
	FIELD(function, next);
	SYMBOL(bucket_shift, 64 - FUNCTION_BUCKET_BITS);
	SYMBOL(search_size, HOOK_SEARCH_WORDS * sizeof(uintptr_t));
	SYMBOL(function_size, sizeof(struct function));
	SYMBOL(signature, RSEQ_SIG);
	SYMBOL(last_copy, THREAD_SPAN_WORDS - 3);
	SYMBOL(begin, sizeof(struct record_header) | RECORD_PLAIN << 16);
	SYMBOL(end, sizeof(struct record_header) | RECORD_END << 16);
}

_Static_assert(sizeof(struct frame) == 40 && offsetof(struct frame, site) == 8 &&
		       offsetof(struct frame, spans) == 12 &&
		       offsetof(struct frame, function) == 16 &&
		       offsetof(struct frame, call_site) == 24 &&
		       offsetof(struct frame, place) == 28 && offsetof(struct frame, copied) == 32,
	       "the assembly has the layout");
_Static_assert(COMMIT_RECORD == RECORD_PLAIN << 16 && COMMIT_SPAN_WORD >> 28 == 1 &&
		       COMMIT_DEPTH >> 40 == 1 && GATE_ON == 0 && GATE_OFF == 1 &&
		       FUNCTION_HASH == 0x9e3779b97f4a7c15,
	       "the assembly has the numbers");

/* clang-format off */
__asm__(
	".macro routine name, exported=0\n"
	"	.balign 64\n"
	"	.if \\exported; .weak \\name; .else; .globl \\name; .hidden \\name; .endif\n"
	"	.type \\name, @function\n"
	"\\name: .cfi_startproc\n"
	"	endbr64\n"
	".endm\n"

	".macro end_routine name\n"
	"	.cfi_endproc; .size \\name, . - \\name\n"
	".endm\n"

	".macro save registers:vararg\n"
	"	.irp r, \\registers; push %\\r; .cfi_adjust_cfa_offset 8; .endr\n"
	".endm\n"

	".macro restore registers:vararg\n"
	"	.irp r, \\registers; pop %\\r; .cfi_adjust_cfa_offset -8; .endr\n"
	".endm\n"

	".macro load_thread\n"
	"	mov self@gottpoff(%rip), %rsi\n"
	"	mov %fs:.Lself_thread(%rsi), %rsi\n"
	".endm\n"

	/* Gives in r10 the function whose id is in the sled that we return to, before its call. */
	".macro load_function\n"
	"	mov 56(%rsp), %r10\n"
	"	imul $.Lfunction_size, -9(%r10), %r10d\n"
	"	add functions(%rip), %r10\n"
	".endm\n"

	".macro disarm\n"
	"	mov rseq_field(%rip), %rdx\n"
	"	movq $0, %fs:(%rdx)\n"
	".endm\n"

	/*
	 * Starts a sequence that ends at 2 and fails at 4. With the thread in rsi, it gives the block
	 * in rcx, the commit word in rdi and the tick in rdx. rdtsc waits for what is before it, so
	 * it comes first. Nothing may jump back in from outside: a signal there would go unnoticed.
	 */
	".macro sequence closed\n"
	"	mov .Lthread_open(%rsi), %rcx\n"
	"	test %rcx, %rcx; jz \\closed\n"
	"	.pushsection .data.rel.ro, \"aw\"\n"
	"	.balign 32\n"
	"3:	.long 0, 0; .quad 1f, 2f - 1f, 4f\n"
	"	.popsection\n"
	"	mov rseq_field(%rip), %rdx\n"
	"	lea 3b(%rip), %rax\n"
	"	mov %rax, %fs:(%rdx)\n"
	"1:	rdtsc\n"
	"	cmp .Lthread_open(%rsi), %rcx; jne 4f\n"
	"	mov .Lsegment_block_commit(%rcx), %rdi\n"
	"	shl $32, %rdx; or %rax, %rdx\n"
	"	cmp .Lthread_quick_end(%rsi), %di; ja 4f\n"
	".endm\n"

	".macro aborted\n"
	"	.byte 0x0f, 0xb9, 0x3d; .long .Lsignature\n"
	"4:	disarm\n"
	".endm\n"

	/* Gives in r11 the innermost frame for the commit word in rdi, or the next after it. */
	".macro load_frame next=0\n"
	"	mov %rdi, %r11; shr $40, %r11\n"
	"	.if \\next; inc %r11d; .endif\n"
	"	cmp .Lthread_frame_count(%rsi), %r11d; jae 4f\n"
	"	imul $40, %r11d; add .Lthread_frames(%rsi), %r11\n"
	".endm\n"

	/* Finishes the new frame in r11, and writes the record and its copy. rax is their tag. */
	".macro open_call\n"
	"	movzwl %di, %r10d\n"
	"	prefetchw 1024(%rcx, %r10)\n"
	"	mov %rdx, (%rcx, %r10); mov %rax, 8(%rcx, %r10)\n"
	"	mov %rdi, %r10; shr $28, %r10; and $0xfff, %r10d\n"
	"	cmp $.Llast_copy, %r10d; jbe 5f\n"
	"	xor %edx, %edx; jmp 6f\n"
	"5:	mov .Lthread_slot(%rsi), %rsi\n"
	"	lea .Lsegment_thread_spans(%rsi, %r10, 8), %rsi\n"
	"	mov %rdx, (%rsi); mov %rax, 8(%rsi)\n"
	"	mov %rdi, %rdx; shr $40, %rdx\n"
	"	movl $2, 16(%rsi); mov %edx, 20(%rsi)\n"
	"	mov $3 << 28, %edx\n"
	"6:	shr $32, %rax; mov %eax, 8(%r11)\n"
	"	mov 12-40(%r11), %eax; mov %eax, 12(%r11)\n"
	"	mov %rdx, 32(%r11)\n"
	"	movabs $(1 << 40) + .Lbegin, %rax\n"
	"	add %rdx, %rax; add %rax, %rdi\n"
	"	mov %rdi, .Lsegment_block_commit(%rcx)\n"
	"2:	disarm\n"
	".endm\n"

	/* Closes the innermost frame, in r11, if it is a call. */
	".macro close_call\n"
	"	mov 8(%r11), %esi\n"
	"	test %esi, %esi; jz 4f\n"
	"	movzwl %di, %eax\n"
	"	prefetchw 1024(%rcx, %rax)\n"
	"	mov %rdx, (%rcx, %rax); movl $.Lend, 8(%rcx, %rax); mov %esi, 12(%rcx, %rax)\n"
	"	mov 32(%r11), %edx\n"
	"	movabs $.Lbegin - (1 << 40), %rax\n"
	"	add %rax, %rdi; sub %rdx, %rdi\n"
	"	mov %rdi, .Lsegment_block_commit(%rcx)\n"
	"2:	disarm\n"
	".endm\n"

	/* The function's return address is so many bytes above ours. */
	".macro exit_trampoline name, above\n"
	"routine \\name\n"
	"	save rax, rcx, rdx, rsi, rdi, r10, r11\n"
	"	lea 56+\\above(%rsp), %r10\n"
	"	load_thread\n"
	"	sequence 7f\n"
	"	load_frame\n"
	"	cmp (%r11), %r10; jne 4f\n"
	"	close_call\n"
	"8:	.cfi_remember_state\n"
	"	restore r11, r10, rdi, rsi, rdx, rcx, rax\n"
	"	ret\n"
	"	.cfi_restore_state\n"
	"	aborted\n"
	/* There is nothing to do for a call that was not recorded. */
	"7:	load_thread\n"
	"	lea 56+\\above(%rsp), %r10\n"
	"	cmpl $0, .Lthread_frame_count(%rsi); je 8b\n"
	"	mov .Lthread_block(%rsi), %rcx\n"
	"	test %rcx, %rcx; jz 4f\n"
	"	mov .Lsegment_block_commit(%rcx), %rdi\n"
	"	load_frame\n"
	"	cmp (%r11), %r10; jl 8b\n"
	"4:	mov %r10, %rdi\n"
	"	lea sled_exit(%rip), %rcx\n"
	"	call calls_save_and_call\n"
	"	jmp 8b\n"
	"end_routine \\name\n"
	".endm\n"

	/*
	 * Goes to C unless the function in rdi is traced. Else it gives that function in r10 and the
	 * thread in rsi, with the hook's arguments in r8 and r9 and below the stack pointer.
	 */
	".macro begin_hook in_c\n"
	"	cmpb $0, calls_on(%rip); je \\in_c\n"
	"	movabs $0x9e3779b97f4a7c15, %rax; imul %rdi, %rax; shr $.Lbucket_shift, %rax\n"
	"	lea function_buckets(%rip), %r10; lea -.Lfunction_next(%r10, %rax, 8), %r10\n"
	"9:	mov .Lfunction_next(%r10), %r10\n"
	"	test %r10, %r10; jz \\in_c\n"
	"	cmp .Lfunction_key(%r10), %rdi; jne 9b\n"
	"	mov .Lfunction_gate(%r10), %rax\n"
	"	cmpb $0, (%rax); jne \\in_c\n"
	"	mov %rdi, %r8; mov %rsi, %r9; mov %rdi, -8(%rsp); mov %rsi, -16(%rsp)\n"
	"	load_thread\n"
	".endm\n"

	/* Goes on to the next hook, if there is one. After a failure, 7 goes to C. */
	".macro end_hook next, in_c\n"
	"	mov \\next(%rip), %rax\n"
	"	test %rax, %rax; jnz 8f\n"
	"	ret\n"
	"7:	lea \\in_c(%rip), %rax\n"
	"8:	mov -8(%rsp), %rdi; mov -16(%rsp), %rsi\n"
	"	jmp *%rax\n"
	".endm\n"

	".pushsection .text\n"

	"routine calls_entry_trampoline\n"
	"	save rax, rcx, rdx, rsi, rdi, r10, r11\n"
	"	load_function\n"
	"	mov .Lfunction_gate(%r10), %rdx\n"
	"	cmpb $1, (%rdx); je 8f; ja 7f\n"
	"	load_thread\n"
	"	sequence 7f\n"
	"	load_frame next=1\n"
	"	lea 64(%rsp), %rax\n"
	"	cmp -40(%r11), %rax; jge 4f\n"
	"	mov %rax, (%r11); movq $0, 16(%r11); movq $0, 24(%r11)\n"
	"	mov .Lfunction_tag(%r10), %rax\n"
	"	test %rax, %rax; jz 4f\n"
	"	open_call\n"
	"8:	.cfi_remember_state\n"
	"	restore r11, r10, rdi, rsi, rdx, rcx, rax\n"
	"	ret\n"
	"	.cfi_restore_state\n"
	"	aborted\n"
	"7:	load_function\n"
	"	mov %r10, %rdi\n"
	"	lea 64(%rsp), %rsi\n"
	"	lea sled_enter(%rip), %rcx\n"
	"	call calls_save_and_call\n"
	"	jmp 8b\n"
	"end_routine calls_entry_trampoline\n"

	"exit_trampoline calls_exit_trampoline, 0\n"
	"exit_trampoline calls_tail_trampoline, 8\n"

	/* The checks are those of encloses() and returns_below() in hooks.c. */
	"routine __cyg_profile_func_enter, exported=1\n"
	"	begin_hook hook_enter\n"
	"	sequence 7f\n"
	"	load_frame next=1\n"
	"	lea 8(%rsp), %rax\n"
	"	mov %rax, (%r11); mov %r8, 16(%r11); mov %r9d, 24(%r11)\n"
	"	mov (%rsp), %r8d; mov %r8d, 28(%r11)\n"
	"	cmp -40(%r11), %rax; jl 11f; jg 4f\n"
	"	cmp 24-40(%r11), %r9d; jne 4f\n"
	"	mov %r11, %r9\n"
	"10:	sub $40, %r9\n"
	"	cmp (%r9), %rax; jne 13f\n"
	"	cmp 28(%r9), %r8d; jne 10b\n"
	"	jmp 4f\n"
	"11:	cmp 24-40(%r11), %r9d; je 13f\n"
	"	lea .Lsearch_size(%rax), %r8\n"
	"12:	cmp -40(%r11), %rax; jge 4f\n"
	"	cmp (%rax), %r9d; je 13f\n"
	"	add $8, %rax; cmp %r8, %rax; jne 12b\n"
	"13:	mov .Lfunction_tag(%r10), %rax\n"
	"	test %rax, %rax; jz 4f\n"
	"	open_call\n"
	"	end_hook hook_next_enter, hook_enter\n"
	"	aborted\n"
	"	jmp 7b\n"
	"end_routine __cyg_profile_func_enter\n"

	/* The checks are those of exits_innermost() in hooks.c. */
	"routine __cyg_profile_func_exit, exported=1\n"
	"	begin_hook hook_exit\n"
	"	sequence 7f\n"
	"	load_frame\n"
	"	cmp 16(%r11), %r8; jne 4f\n"
	"	lea 8(%rsp), %rax\n"
	"	cmp (%rsp), %r9; je 10f\n"
	"	cmp (%r11), %rax; je 11f\n"
	"	jmp 4f\n"
	"10:	cmp (%r11), %rax; jle 4f\n"
	"	cmp -40(%r11), %rax; jg 4f\n"
	"11:	close_call\n"
	"	end_hook hook_next_exit, hook_exit\n"
	"	aborted\n"
	"	jmp 7b\n"
	"end_routine __cyg_profile_func_exit\n"

	/*
	 * Calls rcx with rdi and rsi, and keeps all that the trampolines have not saved: r8, r9, and
	 * the x87, SSE, AVX and AVX-512 state with its control words. Nothing here uses AMX.
	 */
	".set .Lcomponents, 0xe7\n"
	"routine calls_save_and_call\n"
	"	save rbp; .cfi_offset rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register rbp\n"
	"	push %r8; push %r9\n"
	"	push %rbx; .cfi_offset rbx, -40\n"
	"	mov %rcx, %r11\n"
	"	mov .Larea_size(%rip), %ebx\n"
	"	test %ebx, %ebx; jnz 1f\n"
	"	call .Lmeasure_area\n"
	"1:	sub %rbx, %rsp; and $-64, %rsp\n"
	"	cmp $512, %ebx; je 2f\n"
	"	xor %edx, %edx\n"
	"	.irp at, 0, 8, 16, 24, 32, 40, 48, 56; mov %rdx, 512+\\at(%rsp); .endr\n"
	"	mov $.Lcomponents, %eax; xsave64 (%rsp)\n"
	"	call *%r11\n"
	"	xor %edx, %edx\n"
	"	mov $.Lcomponents, %eax; xrstor64 (%rsp)\n"
	"	jmp 3f\n"
	"2:	fxsave64 (%rsp)\n"
	"	call *%r11\n"
	"	fxrstor64 (%rsp)\n"
	"3:	lea -24(%rbp), %rsp\n"
	"	pop %rbx; .cfi_restore rbx\n"
	"	pop %r9; pop %r8\n"
	"	pop %rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp\n"
	"	ret\n"
	"end_routine calls_save_and_call\n"

	/* Gives in ebx where the last component that is enabled ends, or 512 without XSAVE. */
	".Lmeasure_area: .cfi_startproc\n"
	"	mov $512, %r8d\n"
	"	mov $1, %eax; cpuid\n"
	"	bt $27, %ecx; jnc 1f\n"
	"	mov $576, %r8d\n"
	"	xor %ecx, %ecx; xgetbv\n"
	"	and $.Lcomponents & ~3, %eax; jz 1f\n"
	"	bsr %eax, %ecx\n"
	"	mov $13, %eax; cpuid\n"
	"	lea (%rax, %rbx), %r8d\n"
	"1:	mov %r8d, %ebx; mov %ebx, .Larea_size(%rip)\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".popsection\n"

	".pushsection .bss\n"
	"	.balign 4\n"
	".Larea_size: .zero 4\n"
	".popsection");
/* clang-format on */

#endif
