// Small graphs for the tests of remote sessions. `tf` is the bundled or the unbundled package.

/** `count` reads the variable `name`, `zero` sets it, and `bump` adds one. `y` is `x * x`, and `z` is `y + w`. */
export function counterGraph(tf, { name = 'counter', container = '', state = '', compute = '' } = {}) {
  const graph = new tf.Graph();
  const add = (node, type, inputs, attrs, device) => graph.addOperation(type, inputs, attrs, { name: node, device });
  const [handle] = add(
    'v',
    'VarHandleOp',
    [],
    { dtype: 'float32', shape: [], shared_name: name, container },
    state,
  ).outputs;
  add('zero', 'AssignVariableOp', [handle, 0], { dtype: 'float32' }, state);
  add('bump', 'AssignAddVariableOp', [handle, 1], { dtype: 'float32' }, state);
  const [count] = add('count', 'ReadVariableOp', [handle], { dtype: 'float32' }, state).outputs;
  add('negated', 'Neg', [count], {}, compute);
  const [x, w] = ['x', 'w'].map((node) => add(node, 'Placeholder', [], { dtype: 'float32' }, '').outputs[0]);
  add('z', 'AddV2', [add('y', 'Mul', [x, x], {}, compute).outputs[0], w], {}, compute);
  return graph;
}

/** The values of a run's results. */
export const valuesOf = async (run) => (await run).map((tensor) => tensor.toJS());

/** Asks until the answer is true. */
export async function eventually(holds, what) {
  for (const end = Date.now() + 60_000; !(await holds()); await new Promise((resolve) => setTimeout(resolve, 10)))
    if (Date.now() > end) throw new Error(`still waiting until ${what}`);
}
