#include "collect/ptrace/registers.h"

#ifdef __aarch64__
#include "bpf/arm64.h"

#include <elf.h>

#define SVC_0 0xd4000001

/* Before the stop, the kernel forgets the call, and the result replaces its first argument. */
const bool registers_show_system_calls = false;

enum thread_position registers_position(pid_t tid, const struct user_regs_struct *regs,
					struct system_call *call)
{
	(void)call;
	/* A call that will be restarted has the thread at its instruction, and any other behind. */
	uint64_t around = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, regs->pc - 4, 0);
	return (uint32_t)around == SVC_0 || around >> 32 == SVC_0 ? IN_KERNEL : IN_USER_CODE;
}

void registers_set_result(pid_t tid, int64_t result)
{
	ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &result, sizeof(result) });
}

uint64_t registers_start(pid_t tid, const struct user_regs_struct *regs, struct pgs_machine *m)
{
	uint64_t thread_pointer = 0;
	registers_read(tid, NT_ARM_TLS, &thread_pointer, sizeof(thread_pointer));
	struct user_fpsimd_struct vectors;
	bool known = registers_read(tid, NT_PRFPREG, &vectors, sizeof(vectors));
	pgs_arm64_start(m, regs->regs, regs->sp, regs->pstate, thread_pointer,
			known ? vectors.fpcr : UINT32_MAX);
	if (known) {
		memcpy(&m->regs[PGS_ARM64_REG_VECTORS], vectors.vregs, sizeof(vectors.vregs));
		memset(&m->unknown[PGS_ARM64_REG_VECTORS], 0, 2 * ARRAY_SIZE(vectors.vregs));
	}
	return regs->pc;
}
#endif
