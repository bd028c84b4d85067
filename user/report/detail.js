// The page of one function.

const tallyRow = (share, label, kind = "") => html("div", { class: `tally ${kind}`, title: label },
	html("span", {}, percent(share)), bar(share), html("code", {}, label));

function siteView(site, reveal) {
	const tallies = kind => site[kind].map(tally => tallyRow(100 * tally.count / (sum(site[kind]) || 1),
		`${kind === "types" ? "type" : "→"} ${brief(tally.name)}`, kind));
	return html("div", { class: "site" },
		html("button", { type: "button", class: "code", onclick: () => reveal(site) }, placeName(site)),
		html("span", { class: "dim" }, ` ${compact(site.count)} calls`),
		site.indirect && html("span", { class: "tag" }, "indirect"), tallies("targets"), tallies("types"));
}

function callsView(fn, reveal) {
	const sites = fn.detail.sites
		.map(site => ({ ...site, count: Math.max(sum(site.targets), sum(site.types)) }))
		.filter(site => site.count).sort((a, b) => b.indirect - a.indirect || hottestFirst(a, b));
	const list = html("div", {}), more = paged(list, sites, 8, site => siteView(site, reveal));
	return card("Call targets and receiver types", sites.length ? [list, more] : note("No call was seen."));
}

function branchesView(fn) {
	const branches = branchesOf(fn.detail), list = html("div", {});
	return branches.length && card("Branches, by how often they were taken", list,
		paged(list, branches, 8, branch => tallyRow(takenShare(branch),
			`of ${compact(branch.count)} at ${placeName(branch)}`)));
}

function functionView(fn) {
	const facts = [fn.part.module, fn.address, `${percent(fn.share)} of the ${fn.part.layer} layer`,
		`count ${whole(fn.count)}`, fn.entries && `entries ${whole(fn.entries)}`];
	const head = html("section", { class: "card" }, html("h1", { class: "code", title: fn.name }, brief(fn.name)),
		html("p", { class: "dim" }, facts.filter(Boolean).join(" · "),
			fn.inconsistent && html("span", { class: "tag warn" }, "inconsistent")));
	if (!fn.detail)
		return { nodes: [head, card("Not among the hottest",
			note("Write the report with --top 0 to have the details of every function."))] };
	const { node, reveal } = sourceView(fn);
	return { reveal, nodes: [head, html("div", { class: "columns" },
		html("div", { class: "stack" }, node, branchesView(fn)),
		html("div", { class: "stack" }, graphView(fn, reveal), callsView(fn, reveal)))] };
}
