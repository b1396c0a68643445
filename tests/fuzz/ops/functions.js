// The functions that function attrs name.
import { Graph } from '../../../dist/index.js';

/** `build` takes a function that adds an op, and the parameters. */
function define(name, dtypes, build) {
  const graph = new Graph();
  const add = (...call) => graph.addOperation(...call).outputs[0];
  const inputs = dtypes.map((dtype) => add('Placeholder', [], { dtype }));
  return graph.toFunction(name, { inputs, outputs: build(add, ...inputs) });
}

const F = 'float32';
const SIGNATURES = {
  square: [[F], (add, x) => [add('Square', [x])]],
  grow: [[F], (add, x) => [add('AddV2', [x, 1])]],
  double: [[F], (add, x) => [add('ConcatV2', [x, x, 0])]],
  isSmall: [
    [F],
    (add, x) => [add('Less', [add('Sum', [x, add('Range', [0, add('Rank', [x]), 1], { Tidx: 'int32' })]), 20])],
  ],
  addIndex: [['int32', F], (add, i, x) => [add('AddV2', [x, add('Cast', [i], { DstT: F })])]],
  same: [[F], (_, x) => [x]],
  twice: [[F], (_, x) => [x, x]],
  nothing: [[F], () => []],
  shape: [[F], (add, x) => [add('Shape', [x])]],
  product: [[F, F], (add, x, y) => [add('MatMul', [x, y])]],
  constant: [[], (add) => [add('Identity', [1])]],
  recursive: [[F], (add, x) => [add('PartitionedCall', [x], { f: 'recursive', Tout: [F] })]],
};

const made = new Map();

export function functionNamed(name) {
  if (!made.has(name)) made.set(name, define(name, ...SIGNATURES[name]));
  return made.get(name);
}

/** A function that may not fit its caller, the name of an op, or a name that means nothing. */
export const oddFunction = (random) =>
  random.chance(0.85) ? functionNamed(random.pick(Object.keys(SIGNATURES))) : random.pick(['Neg', 'If', 'absent', '']);
