/* Names for the stubs of the procedure linkage table, from the slots that they jump through. */
#include "base/text.h"
#include "elf/symbol_sources.h"
#include "isa/arm64.h"

#define STUB_SIZE 16
#define A64_BTI_C 0xd503245f

struct slot {
	uint64_t vaddr;
	const char *name;
};

/* A relocation without a symbol is for an indirect function, and its addend is the resolver. */
static const char *resolver_name(const pgs_claims *claims, uint64_t vaddr)
{
	size_t before = pgs_vec_count_up_to(claims, vaddr, vaddr);
	return before && claims->at[before - 1].vaddr == vaddr ? claims->at[before - 1].name : NULL;
}

static struct pgs_err *read_slots(struct pgs_binary *binary, Elf_Scn *section, size_t link,
				  const pgs_claims *claims, struct pgs_table *slots)
{
	Elf_Scn *table = elf_getscn(binary->elf, link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr header = { 0 };
	gelf_getshdr(table, &header);
	GElf_Rela rela;
	for (int i = 0; relocations && gelf_getrela(relocations, i, &rela); i++) {
		uint64_t type = GELF_R_TYPE(rela.r_info), index = GELF_R_SYM(rela.r_info);
		const char *name = NULL;
		GElf_Sym symbol;
		if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
			name = resolver_name(claims, (uint64_t)rela.r_addend);
		else if (index && symbols && gelf_getsym(symbols, (int)index, &symbol))
			name = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
		if (!name || !*name)
			continue;
		struct slot *slot = pgs_table_put(slots, &rela.r_offset);
		TRY_ALLOC(slot);
		slot->name = name;
	}
	return NULL;
}

static uint64_t x86_64_slot(struct pgs_cursor stub, uint64_t vaddr)
{
	struct pgs_insn insn;
	while (pgs_insn_decode(PGS_ARCH_X86_64, &stub, vaddr + stub.off, &insn)) {
		if (insn.flow != PGS_FLOW_NEXT)
			return insn.reference;
	}
	return 0;
}

/* Its size, if a stub begins with one. */
static uint64_t landing_pad_before(struct pgs_binary *binary, uint64_t vaddr)
{
	struct pgs_cursor code = pgs_binary_bytes(binary, vaddr - sizeof(uint32_t));
	return pgs_le32(&code) == A64_BTI_C ? sizeof(uint32_t) : 0;
}

static struct pgs_err *claim_stubs(struct pgs_binary *binary, const GElf_Shdr *header,
				   const struct pgs_table *slots, pgs_claims *claims)
{
	bool arm64 = binary->arch == PGS_ARCH_ARM64;
	struct pgs_cursor rest = pgs_binary_bytes(binary, header->sh_addr);
	struct pgs_cursor stubs = pgs_subcursor(&rest, header->sh_size);
	/* GNU ld packs stubs that need no lazy binding. On arm64 their size depends on hardening.
	 */
	uint64_t size = header->sh_entsize == 8 || header->sh_addralign == 8 ? 8 : STUB_SIZE;
	for (; pgs_left(&stubs); pgs_take(&stubs, arm64 ? 4 : size)) {
		uint64_t vaddr = header->sh_addr + stubs.off;
		struct pgs_cursor here = stubs, stub = pgs_subcursor(&here, size);
		uint64_t slot_vaddr =
			arm64 ? pgs_arm64_stub_slot(stub, vaddr) : x86_64_slot(stub, vaddr);
		const struct slot *slot = pgs_table_find(slots, &slot_vaddr);
		if (!slot)
			continue;
		const char *name = pgs_internf(&binary->symbols.names, "%s@plt", slot->name);
		uint64_t pad = arm64 ? landing_pad_before(binary, vaddr) : 0;
		TRY_ALLOC(name &&
			  pgs_claim(claims, vaddr - pad, pad + (arm64 ? STUB_SIZE : size), name));
	}
	return NULL;
}

struct pgs_err *pgs_claim_plt(struct pgs_binary *binary, pgs_claims *claims)
{
	AUTO(pgs_table_fini) struct pgs_table slots = PGS_TABLE(struct slot, name);
	GElf_Shdr header;
	const char *name;
	if (binary->arch == PGS_ARCH_UNKNOWN)
		return NULL;
	for (Elf_Scn *s = NULL; (s = pgs_binary_next_section(binary, s, &header, &name));) {
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			TRY(read_slots(binary, s, header.sh_link, claims, &slots));
	}
	for (Elf_Scn *s = NULL; (s = pgs_binary_next_section(binary, s, &header, &name));) {
		if (pgs_starts_with(name, ".plt") || strcmp(name, ".iplt") == 0)
			TRY(claim_stubs(binary, &header, &slots, claims));
	}
	return NULL;
}
