// Sugiyama's layered layout, from the top down. An edge that skips layers has a waypoint in each, and those from one
// vertex share them, so a mask that every block reads is one line.

const BOX = { width: 196, height: 46, portWidth: 140, portHeight: 26, gap: 22, layerHeight: 84 };
/** Beyond this, the longest edges go straight, so that the work stays bounded. */
const MOST_WAYPOINTS = 50000;

/** Gives each vertex a `rank` below those that it reads. */
function rankVertices(vertices) {
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.from.length]));
  const ordered = vertices.filter((vertex) => !vertex.from.length);
  for (const vertex of vertices) vertex.rank = 0;
  for (const vertex of ordered) {
    for (const next of vertex.to) {
      next.rank = Math.max(next.rank, vertex.rank + 1);
      waiting.set(next, waiting.get(next) - 1);
      if (!waiting.get(next)) ordered.push(next);
    }
  }
  // A side branch sinks to where it is needed.
  for (const vertex of [...ordered].reverse()) {
    if (vertex.from.length > 1 || !vertex.to.length) continue;
    vertex.rank = vertex.to.reduce((least, next) => Math.min(least, next.rank), Infinity) - 1;
  }
}

function buildLayers(vertices) {
  const layers = Array.from({ length: largest(vertices, (vertex) => vertex.rank) + 1 }, () => []);
  const segments = [];
  const put = (item, width, height) => {
    layers[item.rank].push(Object.assign(item, { width, height, x: 0, y: item.rank * BOX.layerHeight, up: [], down: [] }));
    return item;
  };
  const join = (source, top, bottom, weight) => {
    const segment = { source, top, bottom, weight };
    for (const list of [segments, top.down, bottom.up]) list.push(segment);
  };
  for (const vertex of vertices) {
    put(vertex, ...(vertex.port ? [BOX.portWidth, BOX.portHeight] : [BOX.width, BOX.height]));
  }
  const reaches = vertices.map((source) => [source, largest(source.to, (next) => next.rank - source.rank)]);
  let budget = MOST_WAYPOINTS;
  for (const [source, reach] of reaches.sort((a, b) => a[1] - b[1])) {
    budget -= Math.max(reach - 1, 0);
    const line = [source];
    while (budget >= 0 && line.length < reach) {
      line.push(put({ rank: source.rank + line.length, waypoint: true }, 0, BOX.height));
      join(source, line.at(-2), line.at(-1), line.length > 2 ? 4 : 0.25);
    }
    for (const next of source.to) {
      const top = line[next.rank - source.rank - 1];
      // A long edge bends, rather than pull the main line of the graph aside.
      join(source, top ?? source, next, top === source ? 1 : top === line.at(-1) ? 0.25 : 0.001);
    }
  }
  return { layers, segments };
}

/** Moves a layer's items as near to their `wish` as their order and widths allow: an isotonic regression. */
function spread(layer) {
  const blocks = [];
  let offset = 0;
  layer.forEach((item, i) => {
    item.offset = offset += i ? (layer[i - 1].width + item.width) / 2 + BOX.gap : 0;
    let block = { first: i, weight: item.pull, x: item.wish - offset };
    while (blocks.length && blocks.at(-1).x > block.x) {
      const left = blocks.pop();
      const weight = left.weight + block.weight;
      block = { first: left.first, weight, x: (left.x * left.weight + block.x * block.weight) / weight };
    }
    blocks.push(block);
  });
  blocks.forEach((block, i) => {
    for (const item of layer.slice(block.first, blocks[i + 1]?.first)) item.x = block.x + item.offset;
  });
}

/** Pulls each layer in turn towards the neighbours on the given sides. */
function sweep(layers, sides, reorder) {
  for (const layer of layers) {
    for (const item of layer) {
      let pull = 1e-6;
      let moment = item.x * pull;
      for (const side of sides) {
        for (const { top, bottom, weight } of item[side]) {
          pull += weight;
          moment += weight * (side === "up" ? top : bottom).x;
        }
      }
      item.pull = pull;
      item.wish = moment / pull;
    }
    if (reorder) layer.sort((a, b) => a.wish - b.wish);
    spread(layer);
  }
}

/** Gives each vertex a centre and a size. Returns the segments of the edges, and the bounds of it all. */
function layOut(vertices) {
  rankVertices(vertices);
  const { layers, segments } = buildLayers(vertices);
  const upwards = [...layers].reverse();
  for (let round = 0; round < 2; ++round) {
    sweep(layers, ["up"], true);
    sweep(upwards, ["down"], true);
  }
  sweep(layers, ["up"], true);
  for (let round = 0; round < 12; ++round) sweep(round % 2 ? layers : upwards, ["up", "down"], false);
  const bounds = { left: Infinity, right: -Infinity, top: -BOX.height, bottom: layers.length * BOX.layerHeight - BOX.height };
  for (const item of layers.flat()) {
    bounds.left = Math.min(bounds.left, item.x - BOX.width / 2);
    bounds.right = Math.max(bounds.right, item.x + BOX.width / 2);
  }
  return { segments, bounds };
}
