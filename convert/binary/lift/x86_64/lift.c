#include "binary/lift/lift.h"

#include <Zydis/Zydis.h>

bool pgs_lift_x86_64(struct pgs_cursor *code, uint32_t offset, struct pgs_lifted *out)
{
	(void)offset;
	ZydisDecoder decoder;
	ZydisDecodedInstruction insn;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code->data + code->off,
						      pgs_left(code), &insn)))
		return false;
	pgs_take(code, insn.length);
	out->uops[0] = (struct pgs_uop){ .op = PGS_OP_END, .aux = PGS_END_UNMODELLED };
	out->count = 1;
	out->is_call = false;
	return true;
}
