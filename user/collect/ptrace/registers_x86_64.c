#include "collect/ptrace/registers.h"

#ifdef __x86_64__
#include "bpf/x86_64.h"

#include <elf.h>

#define VECTORS 16
/* Rounding, and the two ways of flushing tiny numbers to zero. */
#define MXCSR_MODES 0xe040

/* The start of the XSAVE area. */
struct vector_state {
	struct user_fpregs_struct legacy;
	uint64_t header[8];
	uint64_t upper_halves[VECTORS][2];
};

const bool registers_show_system_calls = true;

enum thread_position registers_position(pid_t tid, const struct user_regs_struct *regs,
					struct system_call *call)
{
	(void)tid;
	if ((int64_t)regs->orig_rax < 0)
		return IN_USER_CODE;
	/* The kernel has already turned to a restart or a handler, so rax is no result. */
	if (regs->rip != regs->rcx)
		return IN_KERNEL;
	*call = (struct system_call){ (long)regs->orig_rax,
				      { regs->rdi, regs->rsi, regs->rdx, regs->r10 },
				      (int64_t)regs->rax };
	return AFTER_SYSTEM_CALL;
}

void registers_set_result(pid_t tid, int64_t result)
{
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), result);
}

static void set_half(struct pgs_machine *m, size_t vector, size_t half, const void *bytes)
{
	size_t first = PGS_REG_EXTRA + 4 * vector + 2 * half;
	memcpy(&m->regs[first], bytes, 2 * sizeof(m->regs[0]));
	m->unknown[first] = m->unknown[first + 1] = 0;
}

uint64_t registers_start(pid_t tid, const struct user_regs_struct *regs, struct pgs_machine *m)
{
	const __u64 general[] = PGS_X86_GENERAL(regs);
	pgs_x86_start(m, general, regs->eflags, regs->fs_base);
	struct vector_state state;
	bool wide = registers_read(tid, NT_X86_XSTATE, &state, sizeof(state));
	if (!wide && !registers_read(tid, NT_PRFPREG, &state.legacy, sizeof(state.legacy)))
		return regs->rip;
	for (size_t i = 0; i < VECTORS; i++) {
		set_half(m, i, 0, &state.legacy.xmm_space[4 * i]);
		if (wide)
			set_half(m, i, 1, state.upper_halves[i]);
	}
	m->unknown[PGS_REG_ROUNDING] = !!(state.legacy.mxcsr & MXCSR_MODES);
	m->regs[PGS_X86_REG_X87_CONTROL] = state.legacy.cwd;
	return regs->rip;
}
#endif
