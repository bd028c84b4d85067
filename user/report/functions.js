// The table of functions. Rows are built fifty at a time, so its size does not matter.

const COLUMNS = [
	{ title: "Function", class: "", key: fn => fn.name, direction: 1 },
	{ title: "Module", class: "wide optional", key: fn => fn.part.module, direction: 1 },
	{ title: "Entries", class: "number optional", key: fn => fn.entries, direction: -1 },
	{ title: "Count", class: "number", key: fn => fn.count, direction: -1 },
	{ title: "Share", class: "number", key: fn => fn.share, direction: -1 },
];

function functionRow(fn, top) {
	return html("tr", {},
		html("td", { class: "code", title: fn.name },
			fn.inconsistent && html("span", { class: "tag warn" }, "inconsistent"), " ",
			html("a", { href: fn.link, class: "step" }, brief(fn.name))),
		html("td", { class: "dim optional" }, fn.part.module),
		html("td", { class: "number optional", title: whole(fn.entries) }, compact(fn.entries)),
		html("td", { class: "number", title: whole(fn.count) }, compact(fn.count)),
		html("td", { class: "number" }, percent(fn.share)),
		html("td", { class: "optional" }, bar(top && 100 * fn.share / top)));
}

function functionsView(profile) {
	const layers = [...new Set(profile.functions.map(fn => fn.part.layer))];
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
		rows = [...profile.functions].sort((a, b) =>
			direction * ((column.key(a) > column.key(b)) - (column.key(a) < column.key(b))));
		refresh();
	}

	function refresh() {
		const words = search.value.toLowerCase().split(" ").filter(Boolean);
		const textOf = fn => fn.text ??= `${fn.name} ${symbolOf(fn)} ${fn.part.module}`.toLowerCase();
		const found = rows.filter(fn =>
			fn.part.layer === layer.value && words.every(word => textOf(fn).includes(word)));
		body.replaceChildren();
		foot.replaceChildren(paged(body, found, 50, fn => functionRow(fn, profile.functions[0].share)),
			html("span", { class: "dim", role: "status" }, plural(found.length, "function")));
	}

	sortBy(COLUMNS.at(-1));
	return html("section", { class: "card" },
		html("div", { class: "tools" }, html("h2", {}, "Hot functions"), layers.length > 1 && layer, search),
		html("table", { class: "list" },
			html("thead", {}, html("tr", {}, heads, html("td", { class: "wide optional" }))), body),
		foot);
}
