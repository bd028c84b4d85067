/* From shares of a histogram to the slots of a .NET table. */
#pragma once

#include "schema/stream.h"

struct pgs_dotnet_share {
	struct pgs_raw_value value;
	uint64_t amount;
};

/* Joins the shares of one name or number, and puts the largest first. Gives how many are left. */
size_t pgs_dotnet_rank(struct pgs_dotnet_share *shares, size_t n);

/*
 * Appends a table with the header's kind, offset and Other, for ranked shares. A small histogram
 * gets a slot for each observation; a large one gets a slot for each percent.
 */
MUST_CHECK struct pgs_err *pgs_dotnet_put_table(struct pgs_raw_list *list,
						struct pgs_raw_element header,
						const struct pgs_dotnet_share *shares, size_t n);
