// A function's calls, and the calls of it.

const isIndirect = site => site.targets.length > 1 || site.types.length || site.indirect;

function sitesOf(fn) {
	return fn.detail.sites.map(site => ({ ...site, count: Math.max(sum(site.targets), sum(site.types)) }))
		.filter(site => site.count).sort(hottestFirst);
}

// A name, as a link if the profile has a row for it on the same scale.
function nameLink(from, name) {
	const target = functionsNamed(from.side, name).find(fn => fn.part.scale === from.part.scale);
	return html(target ? "a" : "span", { href: target && linkTo(target), title: name }, brief(name));
}

function indirectSite(fn, site, reveal) {
	const rows = (tallies, kind, label) => tallies.map(tally => {
		const share = 100 * tally.count / (sum(tallies) || 1);
		return tallyRow(percent(share), share, label(tally.name), kind);
	});
	return html("div", { class: "site" }, placeButton(site, reveal),
		html("span", { class: "dim" }, ` ${compact(site.count)} calls`),
		rows(site.targets, "targets", name => ["→ ", nameLink(fn, name)]),
		rows(site.types, "types", name => html("span", { title: name }, `type ${brief(name)}`)));
}

function indirectCalls(fn, reveal) {
	return listCard("Call targets and receiver types", sitesOf(fn).filter(isIndirect), 3,
		site => indirectSite(fn, site, reveal));
}

function directCalls(fn, reveal) {
	const sites = sitesOf(fn).filter(site => !isIndirect(site));
	return listCard("Direct calls", sites, 8, site => tallyRow(compact(site.count),
		100 * site.count / sites[0].count, [placeButton(site, reveal), " → ", nameLink(fn, site.targets[0].name)]));
}

// Only functions with details are known as callers.
function callers(fn) {
	const callsFrom = caller => sum(caller.detail.sites.flatMap(site => site.targets)
		.filter(target => target.name === fn.name));
	const found = data.profiles[fn.side].functions.filter(each => each.detail && each.part.scale === fn.part.scale)
		.map(caller => ({ caller, count: callsFrom(caller) })).filter(each => each.count).sort(hottestFirst);
	return listCard("Called from", found, 8, ({ caller, count }) => tallyRow(compact(count),
		100 * count / found[0].count, html("a", { href: linkTo(caller), title: caller.name }, brief(caller.name))));
}
