/* What the text and the binary form of LLVM's sample profile share. */
#pragma once

#include "formats/format.h"
#include "prepare/prepare.h"

/* The attribute of an inlined instance that LLVM calls ContextShouldBeInlined. */
#define PGS_LLVM_SHOULD_BE_INLINED 2

/* All that an exported function has at one source offset. */
struct pgs_llvm_record {
	uint64_t offset, count;
	bool counted; /* false where there are only types */
	const struct pgs_element *targets, *types;
	size_t target_count, type_count;
};

/* Steps through a function's records. *position starts at 0. */
bool pgs_llvm_next_record(const struct pgs_function *function, size_t *position,
			  struct pgs_llvm_record *record);
/* The total to write for an exported function; 0 if it is to be left out. */
uint64_t pgs_llvm_total(const struct pgs_function *function);
/*
 * The total above which an inlined instance is marked as one to inline again; UINT64_MAX if none
 * is to be. A profile with marks also turns on LLVM's better inference, inliner and block layout.
 */
uint64_t pgs_llvm_mark_threshold(const struct pgs_context *ctx, const struct pgs_export *export);
bool pgs_llvm_is_marked(const struct pgs_function *function, uint64_t threshold);
void pgs_llvm_advise(const struct pgs_context *ctx, const char *path);

/* For readers. These fail when memory runs out, or on a value that LLVM would refuse. */
MUST_CHECK struct pgs_err *pgs_llvm_offset(uint64_t line_offset, uint64_t discriminator,
					   uint64_t *out);
MUST_CHECK struct pgs_err *pgs_llvm_add_module(struct pgs_profile *profile, bool by_probes,
					       struct pgs_module **out);
/* `caller` is NULL for a function of its own. */
MUST_CHECK struct pgs_err *pgs_llvm_add_function(struct pgs_module *module,
						 struct pgs_function *caller, uint64_t call_offset,
						 const char *name, struct pgs_function **out);
/* `name` is that of a call target or a vtable, and otherwise NULL. */
MUST_CHECK struct pgs_err *pgs_llvm_add(struct pgs_function *function, enum pgs_kind kind,
					uint64_t offset, const char *name, uint64_t count);
MUST_CHECK struct pgs_err *pgs_llvm_add_attributes(struct pgs_function *function,
						   uint64_t attributes);
/* 0 is none. */
MUST_CHECK struct pgs_err *pgs_llvm_add_checksum(struct pgs_function *function, uint64_t checksum);

/* The reader of LLVM's sample profile text. */

#define PGS_LLVM_VTABLES_WORD "vtables "
#define PGS_LLVM_CHECKSUM_WORD "!CFGChecksum:"
#define PGS_LLVM_ATTRIBUTES_WORD "!Attributes:"
/* The form llvm-use adds comments: the first line, and records of sizes after the prefix. */
#define PGS_LLVM_USE_MARK "# llvm-use:"
#define PGS_LLVM_USE_LINE \
	PGS_LLVM_USE_MARK " 'pgoscope flags' has clang take these counts as an instrumented run's\n"
#define PGS_LLVM_SIZES_PREFIX "#sizes"

bool pgs_llvm_is_for_use(struct pgs_cursor file);
/* Whether a file in either form counts pseudo-probes. */
bool pgs_llvm_has_probes(struct pgs_cursor file);
bool pgs_llvm_text_detect(struct pgs_cursor head);
MUST_CHECK struct pgs_err *pgs_llvm_text_read(const struct pgs_context *ctx, struct pgs_input *in,
					      struct pgs_profile *profile);
