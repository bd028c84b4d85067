// How two profiles differ.

const FINDING_TITLES = {
	flip: "Branches that go the other way", site: "Calls with another favourite",
	lone: "Code that only one profile saw",
};
const MAX_POINTS = 2000, DECADES = 4;

// The function that a finding or a point is about, in the profile that has the most to say of it.
function functionFor(item) {
	const profiles = item.side === 1 ? [...data.profiles].reverse() : data.profiles;
	const found = profiles.flatMap(profile =>
		(profile.bySymbol ??= groupBy(profile.functions, symbolOf)).get(symbolOf(item)) ?? []);
	const hasLine = fn => fn.detail?.lines.some(line => line.file === item.file && line.line === item.line);
	return found.find(fn => item.address && fn.address === item.address) ?? found.find(hasLine) ?? found[0];
}

function findingText(finding) {
	const [a, b] = (finding.percent ?? finding.share).map(percent);
	if (finding.kind === "flip")
		return `Taken ${a} of the time in A, and ${b} in B`;
	if (finding.kind === "site")
		return `A: ${brief(finding.top[0])} (${a}); B: ${brief(finding.top[1])} (${b})`;
	return `Only in ${SIDES[finding.side]}, with ${[a, b][finding.side]} of its counts`;
}

function scatterPlot(functions) {
	const step = 360 / DECADES, start = 70, end = start + 360;
	// Shares below the scale, and none at all, lie in a margin of their own.
	const x = share => Math.max(start - 18, start + step * (Math.log10(share) + DECADES - 2));
	const y = share => end + 15 - x(share);
	const ticks = Array.from({ length: DECADES + 1 }, (_, i) => 100 / 10 ** i).map(share => [
		svg("line", { x1: x(share), x2: x(share), y1: y(0), y2: y(100) }),
		svg("line", { x1: x(0), x2: end, y1: y(share), y2: y(share) }),
		svg("text", { class: "dim", x: x(share), y: y(0) + 18 }, `${share}%`),
		svg("text", { class: "dim", x: 31, y: y(share) + 4 }, `${share}%`)]);
	const points = [...functions].sort((a, b) => Math.max(...b.share) - Math.max(...a.share))
		.slice(0, MAX_POINTS).map(point => {
			const [a, b] = point.share;
			return svg("a", { href: functionFor(point)?.link, tabindex: -1 },
				svg("circle", { cx: x(a), cy: y(b), r: 3 + Math.sqrt(Math.max(a, b)) / 1.5,
					class: a > 2 * b || b > 2 * a ? "bad" : "" },
				svg("title", {}, `${point.name}\nA ${percent(a)}, B ${percent(b)}`)));
		});
	return svg("svg", { class: "scatter", viewBox: "0 0 455 435", "aria-label": "Scatter plot" }, ticks,
		svg("line", { class: "equal", x1: x(0), y1: y(0), x2: end, y2: y(100) }), points,
		svg("text", { x: 250, y: 430 }, "Share of A"),
		svg("text", { transform: "translate(9,150) rotate(-90)" }, "Share of B"));
}

function findingsView(kind) {
	const { findings, totals } = data.comparison, list = html("div", {});
	const own = findings.filter(finding => finding.kind === kind);
	const more = paged(list, own, 5, finding =>
		html("a", { class: "finding step", href: `#finding/${findings.indexOf(finding)}` },
			html("div", { class: "code" }, `${placeName(finding)} in ${brief(finding.name)}`), findingText(finding)));
	return card(`${FINDING_TITLES[kind]} (${whole(totals[kind])})`, own.length ? [list, more] : note("None."),
		own.length < totals[kind] && note("'pgoscope compare --json' lists them all."));
}

function comparisonView() {
	const { measures, functions, space } = data.comparison;
	const [a, b] = data.profiles.map(profile => profile.path);
	return [
		html("section", { class: "card" }, html("h2", {}, "How far they agree"),
			note(`A is ${a}, and B is ${b}. They are compared in ${space} space.`),
			html("div", { class: "tiles" }, Object.entries(measures).map(([title, value]) =>
				tile(title, percent(value), bar(value), value >= 80 ? "good" : "warn")))),
		html("div", { class: "columns" },
			html("div", { class: "stack" }, Object.keys(FINDING_TITLES).map(findingsView)),
			card("Counts by function", scatterPlot(functions),
				note("Functions on the diagonal agree; red ones differ more than twofold." +
					(functions.length > MAX_POINTS ? ` The hottest ${MAX_POINTS} are drawn.` : "")))),
	];
}

function findingView(finding) {
	const fn = functionFor(finding), view = fn ? functionView(fn) : { nodes: [] };
	const text = data.files[finding.file]?.lines[finding.line];
	const banner = html("section", { class: "card banner" },
		html("h2", {}, `${placeName(finding)} in ${brief(finding.name)}`), html("p", {}, findingText(finding)),
		text && html("pre", {}, text.trim()), fn && note(`The counts below are ${SIDES[fn.side]}'s.`));
	return { nodes: [banner, view.nodes], shown: () => view.reveal?.(finding) };
}
