#include "analysis/balance.h"

#include "base/text.h"

#include <string.h>

static bool scan_share(const char **text, uint64_t shares[PGS_LAYER_NR])
{
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++) {
		size_t length = strlen(pgs_layer_name(layer));
		if (pgs_starts_with(*text, pgs_layer_name(layer)) && (*text)[length] == '=') {
			*text += length + 1;
			return pgs_scan_u64(text, 10, &shares[layer]);
		}
	}
	return false;
}

static struct pgs_err *read_shares(const struct pgs_context *ctx, uint64_t shares[PGS_LAYER_NR])
{
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++)
		shares[layer] = 1;
	const char *list = pgs_setting(ctx, "layer-shares");
	if (!list)
		return NULL;
	for (const char *text = list; scan_share(&text, shares); text++) {
		if (!*text)
			return NULL;
		if (*text != ',')
			break;
	}
	return pgs_hintf(
		pgs_errf(PGS_EUSAGE, "--layer-shares takes LAYER=NUMBER,..., not '%s'", list),
		"the layers are exact, lookahead, lbr, timer and burst");
}

static void describe(const struct pgs_context *ctx, const struct pgs_balance *balance,
		     bool narrowed)
{
	AUTO(pgs_buf_fini) struct pgs_buf text = { 0 };
	double whole = 0;
	unsigned layers = 0;
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++)
		whole += balance->total[layer] * balance->factor[layer];
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++) {
		if (balance->total[layer] > 0)
			pgs_putf(&text, "%s%s %.0f%% (counts times %.3g)", layers++ ? ", " : "",
				 pgs_layer_name(layer),
				 100 * balance->total[layer] * balance->factor[layer] / whole,
				 balance->factor[layer]);
	}
	if (layers > 1)
		pgs_say(ctx, PGS_NOTE, "balanced the layers: %s; --layer-shares changes that",
			pgs_buf_text(&text));
	else if (narrowed)
		pgs_say(ctx, PGS_NOTE, "scaled the counts down to what the compiler can hold: %s",
			pgs_buf_text(&text));
	else
		pgs_say(ctx, PGS_DETAIL, "one layer: %s", pgs_buf_text(&text));
}

struct pgs_err *pgs_balance_layers(const struct pgs_context *ctx, struct pgs_balance *balance,
				   uint64_t limit)
{
	uint64_t shares[PGS_LAYER_NR];
	TRY(read_shares(ctx, shares));
	/* Layers are scaled up to the densest, since scaling down would round small counts off. */
	double densest = 0, peak = 0, whole = 0;
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++) {
		whole += balance->total[layer];
		if (shares[layer])
			densest = PGS_MAX(densest, balance->total[layer] / (double)shares[layer]);
	}
	if (whole > 0 && densest == 0)
		return pgs_errf(PGS_EUSAGE,
				"--layer-shares leaves out every layer that has counts");
	for (enum pgs_layer layer = 0; layer < PGS_LAYER_NR; layer++) {
		double total = balance->total[layer], share = (double)shares[layer];
		balance->factor[layer] =
			total > 0 && share > 0 ? densest / (total / share) : share > 0;
		peak += balance->peak[layer] * balance->factor[layer];
	}
	for (enum pgs_layer layer = 0; peak > (double)limit && layer < PGS_LAYER_NR; layer++)
		balance->factor[layer] *= (double)limit / peak;
	if (whole > 0)
		describe(ctx, balance, peak > (double)limit);
	return NULL;
}

uint64_t pgs_balanced(const struct pgs_balance *balance, enum pgs_layer layer, uint64_t weight)
{
	if (balance->factor[layer] == 1)
		return weight;
	double scaled = (double)weight * balance->factor[layer];
	if (scaled >= 0x1p64)
		return UINT64_MAX;
	return scaled > 0 && scaled < 1 ? 1 : (uint64_t)(scaled + 0.5);
}
