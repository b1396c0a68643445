// Shows that building, loading, importing and running a chain take time in proportion to its length.
//   node bench/long-chain.mjs [NODES]
import { Graph, Session } from '../dist/index.js';

const longest = Number(process.argv[2] ?? 100_000);
const lengths = [8, 4, 2, 1].map((divisor) => Math.round(longest / divisor));

function buildChain(length) {
  const graph = new Graph();
  const [one] = graph.addOperation('Placeholder', [], { dtype: 'float32', shape: [] }, { name: 'one' }).outputs;
  let last = one;
  for (let i = 1; i < length; i++) [last] = graph.addOperation('AddV2', [last, one], {}, { name: `n${i}` }).outputs;
  return graph;
}

/** Microseconds per node for each stage. */
function measure(length) {
  const row = {};
  const timed = (stage, work) => {
    const start = performance.now();
    const result = work();
    row[stage] = Number((((performance.now() - start) * 1000) / length).toFixed(2));
    return result;
  };
  const bytes = timed('addOperation', () => buildChain(length)).toGraphDef();
  timed('importGraphDef', () => new Graph().importGraphDef(bytes));
  const session = new Session(timed('fromGraphDef', () => Graph.fromGraphDef(bytes)));
  for (const stage of ['first run', 'second run']) {
    const [sum] = timed(stage, () => session.run({ feeds: { one: 1 }, fetches: [`n${length - 1}`] }));
    if (sum.toJS() !== length) throw new Error(`the chain gave ${sum.toJS()}, not ${length}`);
  }
  session.close();
  return row;
}

measure(lengths[0]); // Lets the engine compile the code.
console.log('Microseconds per node. A column stays level where time grows linearly.');
console.table(Object.fromEntries(lengths.map((length) => [`${length} nodes`, measure(length)])));
