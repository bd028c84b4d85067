// The helpers that build the page. Strings only ever become text nodes.

function fill(node, attributes, children) {
	for (const [key, value] of Object.entries(attributes)) {
		if (key.startsWith("on"))
			node.addEventListener(key.slice(2), value);
		else if (key === "style")
			Object.entries(value).forEach(([name, text]) => node.style.setProperty(name, text));
		else if (value !== undefined && value !== false)
			node.setAttribute(key, value);
	}
	for (const child of children.flat(Infinity)) {
		if (child)
			node.append(child);
	}
	return node;
}

const html = (tag, attributes, ...children) =>
	fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
	fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const heat = (count, top) => ({ "--heat": top ? Math.sqrt(count / top).toFixed(2) : 0 });
const note = text => html("p", { class: "dim" }, text);
const card = (title, ...body) => html("section", { class: "card" }, html("h2", {}, title), body);
const bar = share => html("div", { class: "bar" }, html("i", { style: { width: `${share}%` } }));
const tile = (title, value, rest, tone = "") =>
	html("div", { class: `tile ${tone}` }, title, html("b", {}, value), rest);

const tallyRow = (figure, share, label, kind = "") => html("div", { class: `tally ${kind}` },
	html("span", {}, figure), bar(share), html("code", {}, label));
const placeButton = (place, reveal) => place.line === undefined ? html("code", {}, placeName(place)) :
	html("button", { type: "button", class: "place", onclick: () => reveal(place) }, placeName(place));
const inconsistentTag = fn => isInconsistent(fn) && html("span",
	{ class: "tag warn", title: "Its counts do not conserve flow; 'pgoscope check' says where" }, "inconsistent");

// Shows `step` items in `parent` at a time, and gives the button that shows more.
function paged(parent, items, step, render) {
	let shown = 0;
	function more() {
		const added = items.slice(shown, shown += step).map(render);
		fill(parent, {}, added);
		button.hidden = shown >= items.length;
		button.textContent = `Show more (${whole(items.length - shown)} left)`;
		return added[0];
	}
	// The keyboard goes on from the first new item, since the button may be gone.
	const button = html("button", { type: "button", class: "more", onclick: () => {
		const first = more();
		(first.querySelector("a, button, summary") ?? first).focus();
	} });
	more();
	return button;
}

// Null if there are no items.
function listCard(title, items, step, render) {
	const list = html("div", {});
	return items.length ? card(title, list, paged(list, items, step, render)) : null;
}
