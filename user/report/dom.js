// The data, and the helpers that build the page. Strings only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const SIDES = ["A", "B"];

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

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const whole = new Intl.NumberFormat("en").format;
const percent = value => value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);
const sum = items => items.reduce((total, item) => total + item.count, 0);
const most = items => items.reduce((top, item) => Math.max(top, item.count), 0);
const hottestFirst = (a, b) => b.count - a.count;
const heat = (count, top) => ({ "--heat": top ? Math.sqrt(count / top).toFixed(2) : 0 });
const symbolOf = item => item.symbol ?? item.name;

// A long C++ name without its parameters and nested template arguments.
function brief(name) {
	if (name.length <= 60)
		return name;
	let depth = 0, inParameters = false, kept = "";
	for (const token of name.match(/operator(?:\(\)|[-<>=]+)|\(anonymous namespace\)|[^]/g)) {
		const opens = token === "<" || token === "(", closes = token === ">" || token === ")";
		if (closes && depth)
			depth--;
		if (!depth)
			inParameters = token === "(";
		const limit = inParameters ? 0 : 1;
		if (depth <= limit)
			kept += opens && depth === limit ? `${token}…` : token;
		if (opens)
			depth++;
	}
	return kept.replaceAll("std::__cxx11::", "std::");
}

function groupBy(items, keyOf) {
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item);
		if (!groups.has(key))
			groups.set(key, []);
		groups.get(key).push(item);
	}
	return groups;
}

function placeName(place) {
	if (place.file !== undefined)
		return `${baseName(data.files[place.file].path)}:${place.line}`;
	return place.at ?? `line +${place.line}`;
}

const note = text => html("p", { class: "dim" }, text);
const card = (title, ...body) => html("section", { class: "card" }, html("h2", {}, title), body);
const bar = share => html("div", { class: "bar" }, html("i", { style: { width: `${share}%` } }));
const tile = (title, value, rest, tone = "") =>
	html("div", { class: `tile ${tone}` }, title, html("b", {}, value), rest);

// Shows `step` items in `parent` at a time, and gives the button that shows more.
function paged(parent, items, step, render) {
	let shown = 0;
	const button = html("button", { type: "button", onclick: more });
	function more() {
		fill(parent, {}, items.slice(shown, shown += step).map(render));
		button.hidden = shown >= items.length;
		button.textContent = `Show more (${whole(items.length - shown)} left)`;
	}
	more();
	return button;
}
