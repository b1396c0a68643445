// Sequences of runs, with variables and functions, on the plain path and on the first back end.
import * as tf from '../../dist/index.js';
import { assertSameTensor, BACKENDS, compiledSession, observedRun, plainSession, Sketch } from './fast-path.js';
import { seededRandom } from './random.js';

export const sketch = () => new Sketch(seededRandom(1));
export const [backend] = BACKENDS;
export const int64 = (values) => tf.tensor(values, { dtype: 'int64' });

/** Runs each request on both paths, in order, and gives the compiled runs' steps. */
export function runBoth(s, requests) {
  const sessions = [plainSession(s.graph), compiledSession(s.graph, backend)];
  const steps = requests.map(({ feeds = s.feeds, fetches = [], targets = [] }, i) => {
    const request = { feeds, fetches: fetches.map((output) => output.name), targets: targets.map((op) => op.name) };
    const [expected, actual] = sessions.map((session) => observedRun(session, request));
    expected.results.forEach((tensor, j) => assertSameTensor(actual.results[j], tensor, `result ${j} of run ${i}`));
    return actual.steps;
  });
  sessions.forEach((session) => session.close());
  return steps;
}

export function withSession(s, use) {
  const session = compiledSession(s.graph, backend);
  use(session);
  session.close();
}

export function variable(s, shape, name = 'v') {
  const handle = s.op('VarHandleOp', [], { dtype: 'float32', shape: null, shared_name: name });
  const assign = (value, type = 'AssignVariableOp') => s.ops(type, [handle, value]);
  const read = (...controlInputs) => s.op('ReadVariableOp', [handle], { dtype: 'float32' }, { controlInputs });
  return { handle, assign, read, init: assign(s.constant(s.values(shape))) };
}

/** Adds a function whose body `build` makes from placeholders like `specs`. */
export function addFunction(s, name, specs, build) {
  const body = new Sketch(s.random);
  const inputs = specs.map(({ dtype, shape }) => body.op('Placeholder', [], { dtype, shape }));
  const added = body.graph.toFunction(name, { inputs, outputs: build(body, ...inputs) });
  s.graph.addFunction(added);
  return added;
}
