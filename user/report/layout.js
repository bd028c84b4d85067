// A layered layout: loops are turned round, nodes ranked, long edges given a lane in each rank that
// they cross, and ranks ordered and placed by their neighbours.

const NODE_WIDTH = 112, NODE_HEIGHT = 34, RANK_HEIGHT = 68, LANE_WIDTH = 4, NODE_GAP = 14;

// Marks the edges that close loops, and gives the nodes in an order that all other edges follow.
function breakLoops(nodes, edges) {
	const leaving = Map.groupBy([...edges].sort(hottestFirst), edge => edge.from);
	const open = new Set(), finished = new Set();
	function visit(node) {
		if (finished.has(node))
			return;
		open.add(node);
		for (const edge of leaving.get(node) ?? []) {
			edge.back = open.has(edge.to);
			if (!edge.back)
				visit(edge.to);
		}
		open.delete(node);
		finished.add(node);
	}
	nodes.forEach(visit);
	return [...finished].reverse();
}

function rankNodes(order, edges) {
	const entering = Map.groupBy(edges.filter(edge => !edge.back), edge => edge.to), ranks = [];
	const add = item => {
		(ranks[item.rank] ??= []).push(Object.assign(item, { above: [], below: [], x: 0 }));
		return item;
	};
	for (const node of order) {
		node.rank = Math.max(0, ...(entering.get(node) ?? []).map(edge => edge.from.rank + 1));
		node.width = NODE_WIDTH;
		add(node);
	}
	for (const edge of edges.filter(each => each.from !== each.to)) {
		const [top, bottom] = edge.back ? [edge.to, edge.from] : [edge.from, edge.to];
		edge.route = [top];
		for (let rank = top.rank + 1; rank <= bottom.rank; rank++) {
			const next = rank < bottom.rank ? add({ rank, width: LANE_WIDTH }) : bottom;
			edge.route.at(-1).below.push(next);
			next.above.push(edge.route.at(-1));
			edge.route.push(next);
		}
	}
	return ranks;
}

// Puts each item as near to its neighbours as the others in its rank allow.
function placeRank(rank, side) {
	for (const item of rank)
		item.wish = item[side].length ?
			item[side].reduce((total, other) => total + other.x, 0) / item[side].length : item.x;
	rank.sort((a, b) => a.wish - b.wish);
	const runs = [];
	for (const item of rank) {
		const width = item.width + NODE_GAP;
		let run = { items: [item], width, left: item.wish - width / 2 };
		while (runs.length && runs.at(-1).left + runs.at(-1).width > run.left) {
			const last = runs.pop(), items = last.items.concat(run.items);
			run = { items, width: last.width + run.width, left: (last.left * last.items.length +
				(run.left - last.width) * run.items.length) / items.length };
		}
		runs.push(run);
	}
	for (let { items, left } of runs) {
		for (const item of items) {
			item.x = left + (item.width + NODE_GAP) / 2;
			left += item.width + NODE_GAP;
		}
	}
}

// Gives nodes their x and y and edges their route, and yields the bounds.
function layOut(nodes, edges) {
	const ranks = rankNodes(breakLoops(nodes, edges), edges);
	for (let sweep = 0; sweep < 9; sweep++) {
		for (const rank of sweep % 2 ? [...ranks].reverse() : ranks)
			placeRank(rank, sweep % 2 ? "below" : "above");
	}
	let left = Infinity, right = -Infinity;
	for (const item of ranks.flat()) {
		item.y = (item.rank + 0.5) * RANK_HEIGHT;
		left = Math.min(left, item.x - item.width / 2 - 30);
		right = Math.max(right, item.x + item.width / 2 + 44);
	}
	return { left, width: right - left, height: ranks.length * RANK_HEIGHT };
}
