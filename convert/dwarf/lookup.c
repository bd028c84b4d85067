/*
 * Checked against auto-profile.cc of gcc 12 to 16, and LLVM's SampleProf.h.
 *
 * gcc looks up the assembler name, and failing that the plain one. It reads the profile after it
 * has outlined OpenMP regions and coroutine bodies, so those are functions of their own.
 * LLVM looks up the linkage name. It has outlined OpenMP regions by then, but splits coroutines
 * later. Go looks up the name as it is.
 */
#include "dwarf/lookup.h"

#include "base/text.h"
#include "elf/demangle.h"
#include "elf/symbols.h"

#include <dwarf.h>

#define MAX_REFERENCES 8

/* What is added to a name after the profile is read. A number may follow. */
static const char *const clone_suffixes[] = { ".cold",	     ".part.",	      ".isra.",
					      ".constprop.", ".lto_priv.",    ".llvm.",
					      ".localalias", ".specialized.", ".__part.",
					      ".memprof.",   ".argprom",      ".argelim" };
static const char *const coroutine_suffixes[] = { ".resume", ".destroy", ".cleanup", ".noalloc" };

static size_t length_before(const char *symbol, const char *const *suffixes, size_t count)
{
	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		/* Rust's older mangling spells :: as two dots. */
		for (size_t i = 0; i < count && (dot == symbol || dot[-1] != '.'); i++) {
			if (!pgs_starts_with(dot, suffixes[i]))
				continue;
			/* Go's names have dots of their own, as in main.coldPath. */
			char next = dot[strlen(suffixes[i])];
			if (!next || next == '.' || (next >= '0' && next <= '9'))
				return (size_t)(dot - symbol);
		}
	}
	return strlen(symbol);
}

static size_t length_before_coroutine_part(const char *symbol)
{
	size_t count = pgs_starts_with(symbol, "_Z") ? ARRAY_SIZE(coroutine_suffixes) : 0;
	return length_before(symbol, coroutine_suffixes, count);
}

size_t pgs_source_name_length(const char *symbol)
{
	size_t length = length_before(symbol, clone_suffixes, ARRAY_SIZE(clone_suffixes));
	return PGS_MIN(length, strcspn(symbol, "@"));
}

const char *pgs_behind_thunk(const char *symbol)
{
	if (!pgs_starts_with(symbol, "_ZTh") && !pgs_starts_with(symbol, "_ZTv"))
		return NULL;
	return symbol + strspn(symbol + strlen("_ZTh"), "n0123456789_") + strlen("_ZTh");
}

enum pgs_arrival pgs_arrival_at(const char *symbol, const char *function)
{
	if (strcmp(symbol, function) == 0)
		return PGS_ARRIVAL_CALL;
	const char *suffix = symbol + pgs_source_name_length(symbol);
	if (strstr(suffix, ".cold") || strstr(suffix, ".__part."))
		return PGS_ARRIVAL_PIECE;
	if (strstr(suffix, ".part."))
		return PGS_ARRIVAL_REST;
	size_t length = length_before_coroutine_part(symbol);
	return symbol[length] && length >= strlen(function) ? PGS_ARRIVAL_RESUME : PGS_ARRIVAL_CALL;
}

/* These three follow abstract origins and specifications, also into other units. */
static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t line_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &line) ? 0 :
										     (uint32_t)line;
}

static bool follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), die);
}

/* What all clones and inlined calls of a function have in common. */
static Dwarf_Die origin_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_REFERENCES && follow(&die, DW_AT_abstract_origin); i++)
		continue;
	return die;
}

/* The first range holds the entry, though a cold part may lie lower. */
static uint64_t entry_of(Dwarf_Die die)
{
	Dwarf_Addr base, start, end;
	return dwarf_ranges(&die, 0, &base, &start, &end) > 0 ? start : 0;
}

struct copy {
	const void *origin;
	uint64_t vaddr;
};

/* Where the scope's function has code of its own; 0 if it is inlined throughout the unit. */
static struct pgs_err *find_copy(struct pgs_lookup_unit *unit, const struct pgs_scope *scope,
				 uint64_t *vaddr)
{
	if (scope->parent == PGS_NO_SCOPE) {
		*vaddr = entry_of(scope->die);
		return NULL;
	}
	if (!unit->copies.n) {
		unit->copies = PGS_TABLE(struct copy, vaddr);
		for (size_t i = 0; i < unit->scopes->function_count; i++) {
			Dwarf_Die die = unit->scopes->all.at[i].die;
			struct copy *copy = pgs_table_put(
				&unit->copies, &(struct copy){ .origin = origin_of(die).addr });
			TRY_ALLOC(copy);
			copy->vaddr = copy->vaddr ?: entry_of(die);
		}
	}
	const struct copy *copy = pgs_table_find(
		&unit->copies, &(struct copy){ .origin = origin_of(scope->die).addr });
	*vaddr = copy ? copy->vaddr : 0;
	return NULL;
}

/*
 * The line of a method's class. A lambda's class is declared where the captures end, and the
 * lambda itself where they begin.
 */
static uint32_t line_of_class(Dwarf_Die die)
{
	if (!follow(&die, DW_AT_object_pointer))
		return 0;
	for (int i = 0; i < MAX_REFERENCES && follow(&die, DW_AT_type); i++)
		continue;
	uint32_t line = line_of(&die, DW_AT_decl_line);
	Dwarf_Die member;
	if (dwarf_hasattr(&die, DW_AT_name) || dwarf_child(&die, &member) != 0)
		return line;
	do {
		if (dwarf_tag(&member) == DW_TAG_member)
			line = PGS_MIN(line, line_of(&member, DW_AT_decl_line) ?: line);
	} while (dwarf_siblingof(&member, &member) == 0);
	return line;
}

/*
 * gcc states no line for a function that it made: a lambda, a coroutine's body, an OpenMP region,
 * an implicit member, an initialiser. The line table has it, in the function's first row.
 */
static uint32_t line_of_artificial(const struct pgs_lookup_unit *unit, Dwarf_Die *die,
				   uint64_t copy_vaddr)
{
	const struct pgs_line_row *row = pgs_line_table_row(unit->lines, copy_vaddr);
	if (row && row->vaddr == copy_vaddr)
		return row->first_line;
	return line_of_class(*die) ?: line_of(die, DW_AT_call_line);
}

static bool names_code_at(struct pgs_binary *binary, const char *name, uint64_t vaddr)
{
	uint64_t found;
	for (size_t i = 0; pgs_binary_function_named(binary, name, i, &found); i++) {
		if (found == vaddr)
			return true;
	}
	return false;
}

/*
 * gcc compiles a constructor or destructor under the name with C2 or D2. That with C1 is mostly an
 * alias of it, and that with C4 mostly names nothing but the declaration.
 */
static void choose_structor(struct pgs_binary *binary, uint64_t copy_vaddr, char *name)
{
	size_t digit = pgs_structor_digit(name);
	if (!digit)
		return;
	char kind = name[digit];
	bool unused = kind == '4' && !pgs_binary_function_named(binary, name, 0, &(uint64_t){ 0 });
	name[digit] = '2';
	if (!unused && (kind != '1' || !names_code_at(binary, name, copy_vaddr)))
		name[digit] = kind;
}

/*
 * LLVM finds a function's own record under the name up to its first dot, so that an OpenMP region
 * shares its parent's. It keeps the suffix of -funique-internal-linkage-names. The dots in Rust's
 * older mangling are left in: cut there, unrelated functions would get each other's counts.
 */
size_t pgs_llvm_record_length(const char *name)
{
	const char *dot = strchr(name, '.'), *last = strrchr(name, '.');
	const char *unique = strstr(name, ".__uniq.");
	if (!dot || dot == name || strstr(name, "..") ||
	    (unique && unique + strlen(".__uniq") == last))
		return strlen(name);
	return (size_t)(dot - name);
}

static bool is_named_after(const char *symbol, const char *plain)
{
	size_t length = strlen(plain);
	return pgs_starts_with(symbol, plain) && (!symbol[length] || symbol[length] == '.');
}

/* gcc gives no linkage name to a function that is private to its file, so its symbol tells. */
static const char *symbol_of_private(const struct pgs_lookup_unit *unit, uint64_t copy_vaddr,
				     const char *plain)
{
	const struct pgs_symbol *symbol = pgs_binary_function_at(unit->binary, copy_vaddr);
	if (!symbol || !*symbol->name)
		return NULL;
	if (pgs_starts_with(symbol->name, "_Z"))
		return symbol->name;
	/* Any other is the plain name, a clone's, an alias, or else an asm label. */
	if (!symbol->local || is_named_after(symbol->name, plain) ||
	    pgs_binary_function_named(unit->binary, plain, 0, &(uint64_t){ 0 }))
		return NULL;
	return symbol->name;
}

/* In other languages, a symbol that differs from the name is the language's own doing. */
static bool has_asm_labels(Dwarf_Die *die)
{
	Dwarf_Die origin = origin_of(*die), unit;
	return dwarf_diecu(&origin, &unit, NULL, NULL) &&
	       pgs_starts_with(text_of(&unit, DW_AT_producer) ?: "GNU C", "GNU C");
}

struct pgs_err *pgs_lookup_scope(struct pgs_lookup_unit *unit, const struct pgs_scope *scope,
				 struct pgs_pool *pool, struct pgs_lookup *out)
{
	Dwarf_Die die = scope->die;
	const char *plain = text_of(&die, DW_AT_name) ?: "";
	const char *linkage =
		text_of(&die, DW_AT_linkage_name) ?: text_of(&die, DW_AT_MIPS_linkage_name);
	bool artificial = dwarf_hasattr_integrate(&die, DW_AT_artificial);
	bool gcc = unit->compiler == PGS_COMPILER_GCC;
	*out = (struct pgs_lookup){ .line = line_of(&die, DW_AT_decl_line) };

	uint64_t copy_vaddr = 0;
	if (gcc && (!linkage || !out->line))
		TRY(find_copy(unit, scope, &copy_vaddr));
	if (gcc && artificial && !out->line)
		out->line = line_of_artificial(unit, &die, copy_vaddr);
	out->lineless = unit->compiler == PGS_COMPILER_LLVM && artificial && !out->line;

	const char *symbol = gcc && !linkage ? symbol_of_private(unit, copy_vaddr, plain) : NULL;
	AUTO_FREE char *name = strdup(symbol ?: linkage ?: plain);
	TRY_ALLOC(name);
	if (unit->compiler != PGS_COMPILER_GO)
		name[pgs_source_name_length(name)] = '\0';
	if (unit->compiler == PGS_COMPILER_LLVM)
		name[length_before_coroutine_part(name)] = '\0';
	if (unit->compiler == PGS_COMPILER_LLVM && scope->parent == PGS_NO_SCOPE &&
	    name[pgs_llvm_record_length(name)]) {
		TRY_ALLOC(out->uncut_name = pgs_intern(pool, name));
		name[pgs_llvm_record_length(name)] = '\0';
	}
	if (gcc)
		choose_structor(unit->binary, copy_vaddr, name);
	out->labelled = gcc && !artificial && !pgs_starts_with(name, "_Z") &&
			!is_named_after(name, plain) && has_asm_labels(&die);
	TRY_ALLOC(out->name = pgs_intern(pool, name));
	return NULL;
}

void pgs_lookup_unit_fini(struct pgs_lookup_unit *unit)
{
	pgs_table_fini(&unit->copies);
}
