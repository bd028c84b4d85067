// Routes and keys. The address holds the view, so links and the back button work.

const main = document.querySelector("main"), nav = document.querySelector("nav");
const overviews = new Map();
let current;

function prepare(profile, side) {
	const inconsistent = new Set(profile.checks.flatMap(check =>
		check.inconsistent.map(name => `${check.module} ${check.layer} ${name}`)));
	profile.functions.forEach((fn, index) => {
		const part = profile.parts[fn.part];
		Object.assign(fn, { part, side, link: `#function/${side}/${index}`,
			inconsistent: inconsistent.has(`${part.module} ${part.layer} ${symbolOf(fn)}`) });
	});
}

// An overview is kept, so that its search and order are still there on the way back.
function overview(side) {
	const profile = data.profiles[side];
	if (!overviews.has(side))
		overviews.set(side, { side, nodes: [verdictView(profile),
			data.comparison && !side && comparisonView(), functionsView(profile)] });
	return overviews.get(side);
}

function viewAt(hash) {
	const [kind, first, second] = hash.slice(1).split("/");
	const profile = data.profiles[Number(first)], fn = profile?.functions[Number(second)];
	const finding = data.comparison?.findings[Number(first)];
	if (kind === "function" && fn)
		return functionView(fn);
	if (kind === "finding" && finding)
		return findingView(finding);
	return overview(kind === "profile" && profile ? Number(first) : 0);
}

function route() {
	const view = viewAt(location.hash);
	if (view === current)
		return;
	if (current)
		Object.assign(current, { focus: document.activeElement, scroll: scrollY });
	current = view;
	main.replaceChildren();
	fill(main, {}, view.nodes);
	[...nav.children].forEach((link, side) => link.ariaCurrent = side === view.side);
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
	const from = document.activeElement, typing = from.matches("input");
	const links = [...(typing ? from.closest("section") : main).querySelectorAll(".step")];
	links[Math.max(0, links.indexOf(from) + distance)]?.focus();
}

function showOverview() {
	if (current.side === undefined)
		location.hash = `profile/${/^#function\/1\//.test(location.hash) ? 1 : 0}`;
	route();
}

function onKey(event) {
	const search = () => {
		showOverview();
		main.querySelector("input").focus();
	};
	const keys = event.target.matches("input") ?
		{ ArrowDown: () => stepBy(1), Enter: () => stepBy(1) } :
		{ "/": search, j: () => stepBy(1), k: () => stepBy(-1), t: switchTheme, Escape: showOverview };
	if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"))
		return;
	event.preventDefault();
	keys[event.key]();
}

data.profiles.forEach(prepare);
document.title = `${data.profiles.map(profile => baseName(profile.path)).join(" and ")} · pgoscope`;
fill(nav, {}, data.profiles.map((profile, side) => html("a", { href: `#profile/${side}` },
	data.comparison ? `${SIDES[side]}: ${baseName(profile.path)}` : "Overview")));
document.getElementById("theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", route);
route();
