// The table of functions. Rows are built fifty at a time, so its size does not matter.

const COLUMNS = [
	{ title: "Function", class: "", key: fn => fn.name, direction: 1 },
	{ title: "Module", class: "wide optional", key: fn => fn.part.module, direction: 1 },
	{ title: "Entries", class: "number optional", key: fn => fn.entries, direction: -1 },
	{ title: "Count", class: "number optional", key: fn => fn.count, direction: -1 },
	{ title: "Share", class: "number", key: fn => fn.share, direction: -1 },
];

function functionRow(fn, top) {
	return html("tr", {},
		html("td", { class: "code", title: fn.name },
			html("a", { href: linkTo(fn), class: "step" }, brief(fn.name)), inconsistentTag(fn)),
		html("td", { class: "dim optional", title: fn.part.module }, fn.part.module),
		html("td", { class: "number optional", title: whole(fn.entries) }, compact(fn.entries)),
		html("td", { class: "number optional", title: whole(fn.count) }, compact(fn.count)),
		html("td", { class: "number" }, percent(fn.share)),
		html("td", { class: "optional" }, bar(top && 100 * fn.share / top)));
}

function functionsView(profile) {
	const layers = [...new Set([mainPart(profile), ...profile.parts].filter(part => part.layer).map(part => part.scale))];
	const body = html("tbody", {}), foot = html("div", { class: "tools" });
	const search = html("input", { type: "search", placeholder: "Search functions and modules",
		"aria-label": "Search functions and modules", oninput: refresh });
	const layer = html("select", { "aria-label": "Layer", onchange: refresh },
		layers.map(name => html("option", {}, name)));
	const heads = COLUMNS.map(column => html("th", { class: column.class },
		html("button", { type: "button", onclick: () => sortBy(column) }, column.title)));
	let sorted, direction, rows;

	function sortBy(column) {
		direction = column === sorted ? -direction : column.direction;
		sorted = column;
		heads.forEach(head => head.removeAttribute("aria-sort"));
		heads[COLUMNS.indexOf(column)].ariaSort = direction > 0 ? "ascending" : "descending";
		rows = profile.functions.toSorted((a, b) => {
			const x = column.key(a), y = column.key(b);
			return x === y ? 0 : x > y ? direction : -direction;
		});
		refresh();
	}

	function refresh() {
		const words = search.value.toLowerCase().split(" ").filter(Boolean);
		const textOf = fn => fn.text ??= `${fn.name} ${fn.symbol ?? ""} ${fn.part.module}`.toLowerCase();
		const found = rows.filter(fn =>
			fn.part.scale === layer.value && words.every(word => textOf(fn).includes(word)));
		const top = profile.functions.find(fn => fn.part.scale === layer.value)?.share;
		body.replaceChildren();
		foot.replaceChildren(paged(body, found, 50, fn => functionRow(fn, top)),
			html("span", { class: "dim", role: "status" }, found.length ? plural(found.length, "function") : "No function matches."));
	}

	sortBy(COLUMNS.at(-1));
	return html("section", { class: "card" },
		html("div", { class: "tools" }, html("h2", {}, "Hot functions"), layers.length > 1 && layer, search),
		html("table", { class: "list" },
			html("thead", {}, html("tr", {}, heads, html("td", { class: "wide optional" }))), body),
		foot);
}
