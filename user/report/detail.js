// The page of one function.

function branchesView(fn, reveal) {
	return listCard("Branches, by how often they were taken", branchesOf(fn.detail), 8, branch =>
		tallyRow(percent(takenShare(branch)), takenShare(branch),
			[`of ${compact(branch.count)} at `, placeButton(branch, reveal)]));
}

// The same function in the other profile.
const twinOf = fn => data.comparison && bestMatch(functionsNamed(1 - fn.side, fn.name), fn);

function headView(fn, twinLink) {
	const functions = data.profiles[fn.side].functions, twin = twinOf(fn);
	const figure = fn.part.layer === "exact" ? whole : count => `~${compact(count)}`;
	const facts = [data.comparison && `in ${SIDES[fn.side]}`, fn.part.module, !fn.part.generated && fn.address,
		`${percent(fn.share)} of the ${fn.part.layer} layer`, `count ${figure(fn.count)}`,
		fn.entries && `entries ${figure(fn.entries)}`];
	const neighbour = (distance, id, text) => functions[fn.index + distance] &&
		html("a", { class: "button", id, href: linkTo(functions[fn.index + distance]) }, text);
	return html("section", { class: "card head" },
		html("div", {}, html("h1", { class: "code", title: `${fn.name}\n${fn.symbol ?? ""}` }, brief(fn.name, 160)),
			html("p", { class: "dim" }, facts.filter(Boolean).join(" · "), inconsistentTag(fn))),
		html("div", { class: "tools" },
			twin && html("a", { class: "button", id: "twin", href: twinLink ?? linkTo(twin) },
				`In ${SIDES[twin.side]}: ${percent(twin.share)}`),
			neighbour(-1, "previous", "← Hotter"), neighbour(1, "next", "Cooler →")));
}

function functionView(fn, twinLink) {
	const head = headView(fn, twinLink);
	if (!fn.detail)
		return { fn, nodes: [head, card("Not among the hottest",
			note("Write the report with --top 0 to have the details of every function."))] };
	const source = sourceView(fn), reveal = source.reveal, graph = graphView(fn, reveal);
	const columns = fn.detail.lines.length ?
		[[source.node, branchesView(fn, reveal)],
			[indirectCalls(fn, reveal), graph, directCalls(fn, reveal), callers(fn)]] :
		[[graph, source.node],
			[indirectCalls(fn, reveal), branchesView(fn, reveal), directCalls(fn, reveal), callers(fn)]];
	const stacks = columns.filter(cards => cards.some(Boolean)).map(cards => html("div", { class: "stack" }, cards));
	return { fn, reveal, nodes: [head, html("div", { class: stacks.length > 1 && "columns" }, stacks)],
		shown: centreGraph };
}
