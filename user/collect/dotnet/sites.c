/*
 * Finds the IL call that a receiver belongs to. The JIT's map gives only the statement. Within it,
 * the kind of dispatch and the class's ancestors rule calls out, and the order of the code decides.
 */
#include "analysis/il_method.h"
#include "binary/assembly/spelling.h"
#include "collect/dotnet/runtime.h"

#define MAX_CANDIDATES 32

struct candidates {
	const struct pgs_il_site *at[MAX_CANDIDATES];
	size_t n;
};

/* How many instructions have so far competed for the same calls. */
struct turn {
	const struct pgs_il_site *first;
	uint64_t is_guard;
	uint32_t taken, last_offset;
};

static bool can_receive(struct namer *namer, const struct handle *class,
			struct pgs_assembly *caller, const struct pgs_il_site *site)
{
	uint32_t owner = pgs_assembly_owner(caller, pgs_uninstantiated(caller, site->callee));
	struct pgs_definition wanted = pgs_assemblies_resolve(&namer->assemblies, caller, owner);
	/* Arrays have generic interfaces that they do not list. */
	if (!wanted.assembly || (!class->token && site->dispatch == PGS_DISPATCH_INTERFACE))
		return true;
	for (uint32_t i = 0; i < class->ancestor_count; i++) {
		struct pgs_definition ancestor = namer_definition(
			namer, handles_class(&namer->dotnet->handles, class->ancestors[i]));
		if (ancestor.assembly == wanted.assembly && ancestor.token == wanted.token)
			return true;
	}
	return false;
}

static bool fits(struct namer *namer, const struct receiver *receiver, struct pgs_assembly *caller,
		 const struct pgs_il_site *site)
{
	const struct handles *handles = &namer->dotnet->handles;
	const struct handle *class = handles_class(handles, receiver->value.value);
	bool is_guard = receiver->kind == PGS_NOTE_EQUAL;
	if (site->dispatch == PGS_DISPATCH_DELEGATE)
		return receiver->kind == PGS_NOTE_DELEGATE ||
		       (is_guard && handles_method_called_at(handles, receiver->value.value));
	if (is_guard)
		return class && can_receive(namer, class, caller, site);
	uint64_t kind =
		site->dispatch == PGS_DISPATCH_VIRTUAL ? PGS_NOTE_VIRTUAL : PGS_NOTE_INTERFACE;
	return receiver->kind == kind && (!class || can_receive(namer, class, caller, site));
}

static struct candidates candidates_for(struct namer *namer, const struct placed_receiver *placed,
					struct pgs_assembly *caller,
					const struct pgs_il_sites *sites)
{
	struct candidates found = { 0 };
	size_t first = placed->first ? pgs_vec_count_up_to(sites, offset, placed->first - 1) : 0;
	for (size_t i = first;
	     i < sites->n && i - first < MAX_CANDIDATES && sites->at[i].offset < placed->end; i++) {
		if (fits(namer, placed->receiver, caller, &sites->at[i]))
			found.at[found.n++] = &sites->at[i];
	}
	return found;
}

static struct pgs_err *add_to_site(struct namer *namer, struct pgs_function *function,
				   const struct pgs_il_site *site, const struct receiver *receiver)
{
	AUTO(pgs_buf_fini) struct pgs_buf name = { 0 };
	uint64_t value = receiver->value.value;
	bool named =
		site->dispatch == PGS_DISPATCH_DELEGATE ?
			namer_put_target(namer,
					 handles_method_called_at(&namer->dotnet->handles, value),
					 &name) :
			namer_put_class(namer, value, &name);
	TRY(pgs_buf_check(&name));
	return pgs_il_add_receiver(function, site, named ? pgs_buf_text(&name) : "",
				   (struct pgs_element){ .layer = PGS_LAYER_LOOKAHEAD,
							 .count = receiver->count,
							 .weight = receiver->weight });
}

/* A slot of a vtable can look like a delegate's code, but then its call also showed a class. */
static bool is_virtual_call(const struct placed_receiver *first,
			    const struct placed_receiver *placed)
{
	return placed->receiver->kind == PGS_NOTE_DELEGATE && placed > first &&
	       first->receiver->kind == PGS_NOTE_VIRTUAL;
}

struct pgs_err *add_receivers(struct namer *namer, const struct pgs_il_method *method,
			      struct pgs_function *function, const struct placed_receiver *placed,
			      size_t n)
{
	AUTO_VEC struct pgs_il_sites sites = { 0 };
	AUTO(pgs_table_fini) struct pgs_table turns = PGS_TABLE(struct turn, taken);
	if (n)
		TRY(pgs_il_sites(&namer->assemblies, method, &sites));
	for (size_t i = 0, instruction = 0; i < n; i++) {
		const struct receiver *receiver = placed[i].receiver;
		if (receiver->offset != placed[instruction].receiver->offset)
			instruction = i;
		struct candidates found =
			candidates_for(namer, &placed[i], method->definition.assembly, &sites);
		if (!found.n || is_virtual_call(&placed[instruction], &placed[i]))
			continue;
		struct turn *turn = pgs_table_put(
			&turns, &(struct turn){ .first = found.at[0],
						.is_guard = receiver->kind == PGS_NOTE_EQUAL });
		TRY_ALLOC(turn);
		turn->taken += !turn->taken || turn->last_offset != receiver->offset;
		turn->last_offset = receiver->offset;
		TRY(add_to_site(namer, function, found.at[(turn->taken - 1) % found.n], receiver));
	}
	return NULL;
}
