// The profiles. Nothing here does more than a few steps for each function until it is asked to.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const SIDES = ["A", "B"];

// Counts can be set against each other only within one layer and one space.
for (const part of data.profiles.flatMap(profile => profile.parts))
	part.scale = `${part.layer}, ${{ native: "machine code", source: "source lines", il: "IL" }[part.space]}`;

data.profiles.forEach((profile, side) => profile.functions.forEach((fn, index) => {
	fn.part = profile.parts[fn.part];
	fn.side = side;
	fn.index = index;
}));

const total = (items, valueOf) => items.reduce((sofar, item) => sofar + valueOf(item), 0);
const sum = items => total(items, item => item.count);
const most = items => items.reduce((top, item) => Math.max(top, item.count), 0);
const hottestFirst = (a, b) => b.count - a.count;
const linkTo = fn => `#function/${fn.side}/${fn.index}`;

function functionsNamed(side, name) {
	const profile = data.profiles[side];
	return (profile.byName ??= Map.groupBy(profile.functions, fn => fn.name)).get(name) ?? [];
}

// Of functions with one name, the one at the item's address or line.
function bestMatch(functions, item) {
	const hasLine = fn => fn.detail?.lines.some(line => line.file === item.file && line.line === item.line);
	return functions.find(fn => item.address && fn.address === item.address) ?? functions.find(hasLine) ?? functions[0];
}

function isInconsistent(fn) {
	const profile = data.profiles[fn.side];
	profile.inconsistent ??= new Set(profile.checks.flatMap(check =>
		check.inconsistent.map(key => `${check.module} ${check.layer} ${key}`)));
	return profile.inconsistent.has(`${fn.part.module} ${fn.part.layer} ${fn.address ?? fn.name}`);
}
