// Routes and keys. The address holds the view, so links and the back button work.

const main = document.querySelector("main"), nav = document.querySelector("nav");
const overviews = new Map();
let current, lastSide = 0;

// An overview is kept, so that its search and order are still there on the way back.
function overview(side) {
	const profile = data.profiles[side];
	if (!overviews.has(side))
		overviews.set(side, { side, nodes: [verdictView(profile),
			data.comparison && !side ? comparisonView() : highlightsView(profile), functionsView(profile)] });
	return overviews.get(side);
}

function viewAt(hash) {
	const [kind, ...words] = hash.slice(1).split("/"), [first, second] = words.map(Number);
	const profile = data.profiles[first], point = kind === "point" && data.comparison?.functions[first];
	const fn = point ? functionFor(point) : kind === "function" && profile?.functions[second];
	if (fn)
		return functionView(fn);
	if (kind === "finding" && data.comparison?.findings[first])
		return findingView(first, data.profiles[second] && second);
	return overview(kind === "profile" && profile ? first : 0);
}

function route() {
	const view = viewAt(location.hash);
	if (view === current)
		return;
	if (current)
		Object.assign(current, { focus: document.activeElement, scroll: scrollY });
	current = view;
	lastSide = view.side ?? lastSide;
	main.replaceChildren();
	fill(main, {}, view.nodes);
	[...nav.children].forEach((link, side) => link.ariaCurrent = side === (view.side ?? (data.comparison && view.fn?.side)));
	(view.focus ?? main).focus({ preventScroll: true });
	scrollTo(0, view.scroll ?? 0);
	view.shown?.();
}

function switchTheme() {
	const theme = document.documentElement.dataset;
	const dark = theme.theme ? theme.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
	theme.theme = dark ? "light" : "dark";
}

function stepBy(distance) {
	if (current.fn)
		return document.getElementById(distance > 0 ? "next" : "previous")?.click();
	const from = document.activeElement, typing = from.matches("input");
	const links = [...(typing ? from.closest("section") : main).querySelectorAll(".step")];
	links[Math.max(0, links.indexOf(from) + distance)]?.focus();
}

function showOverview() {
	if (current.side === undefined)
		location.hash = `profile/${lastSide}`;
	route();
}

function onKey(event) {
	const search = () => {
		showOverview();
		main.querySelector("input").focus();
	};
	const keys = event.target.matches("input") ?
		{ ArrowDown: () => stepBy(1), Enter: () => stepBy(1), Escape: () => main.focus({ preventScroll: true }) } :
		{ "/": search, j: () => stepBy(1), k: () => stepBy(-1), t: switchTheme, Escape: showOverview,
			o: () => document.getElementById("twin")?.click() };
	if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"))
		return;
	event.preventDefault();
	keys[event.key]();
}

document.getElementById("other-key").hidden = !data.comparison;
document.title = `${data.profiles.map(profile => baseName(profile.path)).join(" and ")} · pgoscope`;
fill(nav, {}, data.profiles.map((profile, side) => html("a", { href: `#profile/${side}` },
	data.comparison ? `${SIDES[side]}: ${baseName(profile.path)}` : "Overview")));
document.getElementById("theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", route);
route();
