/*
 * The profile: modules hold functions, and functions hold elements. Everything is a key with
 * values that add, or take a minimum or maximum, so profiles merge in any order with no binary.
 * Strings are interned in the profile and never NULL. Its stored form: docs/reference/format.md.
 */
#pragma once

#include "base/err.h"
#include "base/pool.h"
#include "base/vec.h"

/* The numbers of every enum here are stored in files. */

enum pgs_space { PGS_SPACE_NATIVE, PGS_SPACE_SOURCE, PGS_SPACE_IL, PGS_SPACE_NR };

enum pgs_arch { PGS_ARCH_UNKNOWN, PGS_ARCH_X86_64, PGS_ARCH_ARM64, PGS_ARCH_NR };

/* Kinds of source. Their scales differ, so they are only balanced on the way out. */
enum pgs_layer {
	PGS_LAYER_EXACT,
	PGS_LAYER_LOOKAHEAD,
	PGS_LAYER_LBR,
	PGS_LAYER_TIMER,
	PGS_LAYER_BURST,
	PGS_LAYER_NR
};

/* What the offsets of a function count from. */
enum pgs_basis {
	PGS_BASIS_FUNCTION, /* the named function: all of source and IL, JIT code, BOLT's fdata */
	PGS_BASIS_ELF_VADDR, /* the whole module, by ELF virtual address */
	PGS_BASIS_FILE_OFF, /* the whole module, by file offset: perf.data without its binary */
	PGS_BASIS_NR
};

/* Below PGS_KIND_RUN the numbers are .NET's; where it has two widths, the 64-bit one is used. */
enum pgs_kind {
	/* Executions of a line or an IL block; in native code, of the one instruction there. */
	PGS_KIND_BLOCK = 66,
	/* A histogram's own counter. */
	PGS_KIND_SITE = 130,
	/* One receiver type or one call target (`handle`) of a site. */
	PGS_KIND_TYPE = 195,
	PGS_KIND_TARGET = 196,
	/* Its value takes the maximum. */
	PGS_KIND_VERSION = 256,
	/* A method without one is from one run; see merge.h. */
	PGS_KIND_NUM_RUNS = 320,
	/*
	 * IL: from the block at `offset` to the one at `other`. Source: arm `index` (0 is true or
	 * taken) of branch number `other` at a line. Native: from the instruction at `offset` to
	 * the one at `other`, taken or not, where the source counted edges and no runs.
	 */
	PGS_KIND_EDGE = 386,
	/* Runs of a site with the value `other`. Beyond IL, that is a bucket of sizes. */
	PGS_KIND_VALUE = 578,

	/* Native: the instructions from `offset` to the one at `other`, both included, ran in turn.
	 */
	PGS_KIND_RUN = 0x10000,
	/* Native: a taken jump, call or return to `other`, or to `handle` in another function
	   record. */
	PGS_KIND_BRANCH,
	/*
	 * Native: control came to `offset` from another function record, or from nowhere known.
	 * Source: the entry count, at offset 0.
	 */
	PGS_KIND_ENTRY,
	/* Samples that began here. The weight is CPU time in nanoseconds, or the event's period. */
	PGS_KIND_TIME,
	/* The entry at `offset` was watched. A count of 0 means that it never ran. */
	PGS_KIND_COVERAGE,
	/* Native: call chains in which the call that returns to `offset` led to code at `handle`.
	 */
	PGS_KIND_CALLER,
	/* Source: LLVM's total of a function, inlined callees included, at offset 0. */
	PGS_KIND_TOTAL,
	/* Source, lowered for export: runs of a line that skipped the rest of it at its branch. */
	PGS_KIND_SKIPPED,
	/* Likewise: direct calls of `handle` beside an indirect one; 0 if they were inlined. */
	PGS_KIND_BYSTANDER,

	/* Likewise, and stored for gcc: the outcome `index` of a test; see source/outcomes.h. */
	PGS_KIND_OUTCOME = 0x10100,
	/* Source, by probes: `other` is the checksum of the function's flow graph. */
	PGS_KIND_CHECKSUM,
	/* Source: an input asked for this instance to be inlined. */
	PGS_KIND_MARK,
	/* Source, stored for gcc: see `split` of a function. */
	PGS_KIND_SPLIT,
};

/* Whether it counts executions, and so scales with its layer. */
static inline bool pgs_kind_is_count(enum pgs_kind kind)
{
	return kind == PGS_KIND_BLOCK || kind == PGS_KIND_ENTRY || kind == PGS_KIND_TARGET ||
	       kind == PGS_KIND_TYPE || kind == PGS_KIND_EDGE;
}

/* A source offset: lines past the function's declaration, and the base discriminator. */
static inline uint64_t pgs_source_offset(uint32_t line_offset, uint32_t discriminator)
{
	return (uint64_t)line_offset << 32 | discriminator;
}

static inline uint32_t pgs_source_line_offset(uint64_t offset)
{
	return (uint32_t)(offset >> 32);
}

static inline uint32_t pgs_source_discriminator(uint64_t offset)
{
	return (uint32_t)offset;
}

/* The offset of what a source knew only by its order in the function; `other` holds that. */
#define PGS_OFFSET_UNPLACED UINT64_MAX

/* How deep inlined instances may nest. */
#define PGS_MAX_INLINE_DEPTH 512

/*
 * The stable identity of a class or a method: a place in a module, or a name. It is interned, so
 * pointers compare. An address in some process is never one; see struct pgs_run_addr.
 */
struct pgs_handle {
	struct pgs_function *function; /* NULL if it is known by name alone */
	uint64_t offset; /* in `function`; without one, the value that the source showed, or 0 */
	const char *name; /* mangled; "" for a place, and for what could not be resolved */
};

struct pgs_element {
	uint64_t offset, other;
	const struct pgs_handle *handle;
	uint32_t kind, index;
	uint64_t layer;
	/* The rest is the value. */
	uint64_t count; /* as observed */
	uint64_t weight; /* on the layer's scale: times the period, and corrected for bias */
};

struct pgs_bytes {
	const uint8_t *data; /* in the profile's pool */
	size_t size;
};

struct pgs_function_key {
	struct pgs_module *module;
	struct pgs_function *caller; /* for an inlined instance */
	uint64_t call_offset; /* where in `caller` */
	const char *name, *signature, *file;
	uint64_t hash; /* of the code or the flow graph; .NET: code hash << 32 | method hash */
	uint32_t line; /* of the declaration; 0 if unknown */
	uint32_t basis;
};

struct pgs_function {
	struct pgs_function_key key;
	uint64_t size; /* in bytes or lines; takes the maximum */
	uint32_t token; /* .NET metadata token; takes the maximum */
	uint32_t depth; /* of inlining */
	/* Source, lowered for export: gcc took its name from an asm label; gcc split it in two. */
	bool labelled, split;
	struct pgs_bytes code; /* machine code that no file holds */
	struct pgs_bytes verbatim; /* a format's own record, dropped once counts are added to it */
	struct pgs_table elements; /* of struct pgs_element */
	PGS_VEC(struct pgs_function *) inlined;
};

struct pgs_module {
	struct pgs_profile *profile;
	enum pgs_space space;
	/* Hex; or PGS_CONTENT_ID_PREFIX and a hash of the code; or "", and then the name is the
	 * key. */
	const char *build_id;
	const char *name, *path; /* of several, the least that is not empty */
	enum pgs_arch arch;
	bool executable; /* a main program, not a library */
	PGS_VEC(struct pgs_function *) functions; /* without inlined instances */
};

typedef PGS_VEC(const struct pgs_module *) pgs_module_list;

#define PGS_CONTENT_ID_PREFIX "content-"
/* The module in source space whose offsets number LLVM's pseudo-probes, and no lines. */
#define PGS_PROBES_MODULE "llvm-probes"

/* Whether these are by probes. It is an error if only some are, since the two do not add. */
MUST_CHECK struct pgs_err *pgs_modules_by_probes(const pgs_module_list *modules, bool *out);

enum pgs_fold { PGS_FOLD_SUM, PGS_FOLD_MIN, PGS_FOLD_MAX, PGS_FOLD_NR };

/*
 * One figure of a layer's provenance. Names in common use: runs, samples, nanoseconds, period,
 * burst; and the families drop.REASON, end.REASON and source.FORMAT.
 */
struct pgs_stat {
	const char *name;
	uint32_t layer, fold;
	uint64_t value;
};

struct pgs_profile {
	PGS_VEC(struct pgs_module *) modules;
	struct pgs_table stats; /* of struct pgs_stat */
	bool saturated; /* a sum outgrew 64 bits */
	struct pgs_pool pool;
	struct pgs_table module_index, function_index, handle_index;
};

/* Functions that yield a pointer or a bool here fail only when memory runs out. */

struct pgs_profile *pgs_profile_new(void);
void pgs_profile_free(struct pgs_profile *profile);
DEFINE_CLEANUP(struct pgs_profile, pgs_profile_free)

/*
 * Each of these finds what the key describes, or adds it. Strings are copied, and NULL is "".
 * The results live as long as the profile.
 */
struct pgs_module *pgs_profile_module(struct pgs_profile *profile, const struct pgs_module *like);
/* The caller keeps to PGS_MAX_INLINE_DEPTH. */
struct pgs_function *pgs_profile_function(const struct pgs_function_key *key);
/* The nameless function record that holds a native module's counts. */
struct pgs_function *pgs_module_whole(struct pgs_module *module, enum pgs_basis basis);
const struct pgs_handle *pgs_profile_handle(struct pgs_profile *profile,
					    const struct pgs_handle *like);

/* Adds the element's count and weight to those under its key. */
bool pgs_function_add(struct pgs_function *function, const struct pgs_element *element);
/* The same for an element of the profile that is already at hand. */
void pgs_element_add(struct pgs_profile *profile, struct pgs_element *kept, uint64_t count,
		     uint64_t weight);

bool pgs_profile_add_stat(struct pgs_profile *profile, enum pgs_layer layer, const char *name,
			  enum pgs_fold fold, uint64_t value);
/* 0 if there is none. */
uint64_t pgs_profile_stat(const struct pgs_profile *profile, enum pgs_layer layer, const char *name,
			  enum pgs_fold fold);

#define PGS_TIME_STAT_BYTES 160
/* The agent times each build under a name of its own, since its builds were recorded at once. */
void pgs_module_time_stat(const struct pgs_module *module, char out[PGS_TIME_STAT_BYTES]);
/* For how long it was recorded; 0 if that is not known. */
double pgs_module_seconds(const struct pgs_module *module, enum pgs_layer layer);

/* The count to show: corrected for lookahead, and as counted for every other layer. */
static inline uint64_t pgs_element_shown(const struct pgs_element *element)
{
	return element->layer == PGS_LAYER_LOOKAHEAD ? element->weight : element->count;
}

const char *pgs_space_name(enum pgs_space space);
const char *pgs_layer_name(enum pgs_layer layer);

/* These compare by content, so the two sides may belong to different profiles. */
int pgs_module_compare(const struct pgs_module *a, const struct pgs_module *b);
int pgs_function_compare(const struct pgs_function *a, const struct pgs_function *b);
int pgs_handle_compare(const struct pgs_handle *a, const struct pgs_handle *b);

/* Sorts statistics, modules, functions, inlined instances, and elements by offset, then kind. */
void pgs_profile_sort(struct pgs_profile *profile);
