// Where a profile came from, whether it is fit to build with, and what to do next.

const ORIGINS = {
	exact: "exact counts", lookahead: "lookahead samples", lbr: "hardware branch records",
	timer: "timer samples", burst: "bursts of probes",
};

const shellWord = text => /^[\w./][\w./+-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
const statOf = (profile, name) =>
	profile.stats.reduce((total, stat) => total + (stat.name === name ? stat.value : 0), 0);
const mainPart = profile =>
	[...profile.parts].sort((a, b) => b.executable - a.executable || b.count - a.count)[0];

function origin(profile) {
	const part = mainPart(profile);
	// A compiler's sample profile does not say how it was sampled.
	const originOf = each =>
		each.space === "source" && each.layer === "lbr" ? "sampled counts" : ORIGINS[each.layer];
	const layers = [...new Set(profile.parts.map(originOf).filter(Boolean))];
	const formats = profile.stats.filter(stat => stat.name.startsWith("source."))
		.map(stat => stat.name.slice("source.".length));
	return `${profile.path} holds ${layers.join(" and ")} of ${part.module || "a program"}` +
		(part.buildId && ` (build ID ${part.buildId.slice(0, 12)})`) +
		(formats.length ? `; source: ${[...new Set(formats)].join(", ")}.` : ".");
}

function judge(profile) {
	const path = shellWord(profile.path), part = mainPart(profile);
	const build = part.space === "il" ?
		["Write it for the .NET JIT.", `pgoscope convert --to dotnet -o app.pgo ${path}`] :
		["Write it for your compiler: llvm, gcc, bolt or pprof.",
			`pgoscope convert --to llvm -o app.prof ${path}`];
	if (part.missing)
		return { tone: "warn", title: "The binary is missing", steps: [[
			"Names, source lines and checks need the build that was recorded.",
			`pgoscope report --binary FILE -o report.html ${path}`]] };
	if (!profile.checks.length)
		return { tone: "", title: "Not checked", steps: [
			[`Density and consistency are unknown: ${profile.whyUnchecked}.`], build] };
	const steps = [], faults = [];
	const thin = profile.checks.filter(check => !check.enough);
	if (thin.length) {
		const factor = Math.ceil(10 * Math.max(...thin.map(check => check.factor))) / 10;
		faults.push("too few samples");
		steps.push([`Record at least ${factor} times as long, or record more and merge.`,
			`pgoscope merge -o merged.pgs ${path} more.pgs`]);
	}
	if (profile.checks.some(check => check.consistent < check.functions)) {
		faults.push("some counts are inconsistent");
		steps.push(["Make the counts conserve flow.",
			`pgoscope check --repair -o repaired.pgs ${path}`]);
	}
	if (faults.length)
		return { tone: "warn", title: `Not ready yet: ${faults.join(", and ")}`, steps };
	return { tone: "good", title: "Ready to build with", steps: [build] };
}

function checkTiles(check, _, checks) {
	const layer = checks.length > 1 ? ` (${check.layer})` : "";
	const consistent = check.consistent === check.functions;
	return [
		tile(`Dense enough${layer}`, check.enough ? "Yes" : "No", check.sampled ?
			[bar(check.overlap), `${percent(check.overlap)} overlap with an endless recording; ` +
				`${check.wanted}% is wanted`] : "The counts are exact", check.enough ? "good" : "warn"),
		tile(`Consistent${layer}`, `${whole(check.consistent)} of ${whole(check.functions)}`,
			[bar(check.consistentShare), `functions of ${check.module}, with ${percent(check.consistentShare)} of the ` +
				`counts; ${whole(check.afterInlining)} after inlining`], consistent ? "good" : "warn"),
	];
}

function verdictView(profile) {
	const { tone, title, steps } = judge(profile);
	const samples = statOf(profile, "samples"), seconds = statOf(profile, "nanoseconds") / 1e9;
	const modules = new Set(profile.parts.map(part => part.module)).size;
	return html("div", { class: "columns verdict" },
		html("section", { class: `card banner ${tone}` }, html("h1", {}, title), note(origin(profile)),
			html("div", { class: "tiles" }, profile.checks.map(checkTiles),
				samples && tile("Samples", whole(samples), seconds && `in ${seconds.toFixed(1)} s`),
				tile("Functions", whole(profile.functions.length), `in ${plural(modules, "module")}`))),
		card("What to do next", steps.map(([text, command]) =>
			[html("p", {}, text), command && html("pre", {}, command)])));
}
