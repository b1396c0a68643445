// Graphs with Switch and Merge give the plain path's answers when the branches that are not taken are left out.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { backend, runBoth, sketch } from '../support/cluster-runs.js';
import { assertSameTensor, compiledSession, EFFORT, plainSession, SEED, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const merged = (s, x, predicate, [ifFalse, ifTrue]) => {
  const [no, yes] = s.ops('Switch', [x, predicate]).outputs;
  return s.ops('Merge', [ifFalse(no), ifTrue(yes)]).outputs;
};

/** Halves `x` three times, in a loop that is dead where `x` is. */
function loop(s, x, backEdges) {
  const frame = { frame_name: `loop${s.notes.length}` };
  const after = (source) => ({ controlInputs: [s.op('Identity', [source]).operation] });
  const number = (value, source) => s.op('Const', [], { value: tf.tensor(value), dtype: 'float32' }, after(source));
  const entered = [number(0, x), x].map((value) => s.op('Enter', [value], frame));
  const merges = entered.map((value) => s.ops('Merge', [value, value]));
  const [count] = merges[0].outputs;
  const goesOn = s.op('LoopCond', [s.op('Less', [count, number(3, count)])]);
  const [[, i], [done, y]] = merges.map(({ outputs }) => s.ops('Switch', [outputs[0], goesOn]).outputs);
  const next = [s.op('AddV2', [i, number(1, i)]), s.op('Mul', [y, number(0.5, i)])];
  merges.forEach((merge, k) => backEdges.set(merge.name, s.op('NextIteration', [next[k]]).name));
  return s.op('Exit', [done]);
}

function withLoopsClosed(graph, backEdges) {
  const definition = decodeMessage('GraphDef', graph.toGraphDef());
  for (const { name, input } of definition.node) if (backEdges.has(name)) input[1] = backEdges.get(name);
  const closed = new tf.Graph();
  closed.importGraphDef(encodeMessage('GraphDef', definition));
  return closed;
}

test('layers are fused across branches that a constant or a fed flag decides', () => {
  const s = sketch();
  const flag = s.op('PlaceholderWithDefault', [s.constant(tf.tensor(false))], { shape: [] });
  const branches = ['Exp', 'Neg'].map((type) => (x) => s.op(type, [x]));
  const [y] = merged(s, s.op('Tanh', [s.input([40])]), s.op('Identity', [flag]), branches);
  const fetches = [s.op('Sigmoid', [y])];
  const feeds = [{}, { [flag.name]: true }, { [flag.name]: false }].map((given) => ({ ...s.feeds, ...given }));
  const steps = runBoth(
    s,
    feeds.map((each) => ({ feeds: each, fetches })),
  );
  assert.deepEqual(
    steps.map((run) => run.filter((step) => step.compiled).map((step) => step.kind)),
    ['Exp', 'Neg', 'Exp'].map((type) => [`Tanh+${type}+Sigmoid 40`]),
  );
});

function outcomeOf(session, request) {
  try {
    return session.run(request);
  } catch ({ code, message }) {
    return { code, message };
  }
}

test('nested branches, loops in them, dead results and faulty flags behave as on the plain path', () => {
  const random = seededRandom(SEED);
  const seen = { answers: 0, errors: 0 };
  for (let round = 0; round < 60 * EFFORT; round++) {
    const s = new Sketch(random);
    const flags = [0, 1].map(() => s.fed(tf.tensor(true), null));
    const computed = s.op('Less', [s.input([]), s.input([])]);
    const predicates = [...flags, computed, s.constant(tf.tensor(random.chance(0.5)))];
    const [all, backEdges] = [[], new Map()];
    const grow = (x, depth) => {
      all.push(x);
      if (!depth || random.chance(0.2)) return s.op(random.pick(['Tanh', 'Neg', 'Identity']), [x]);
      if (random.chance(0.15)) return loop(s, grow(x, depth - 1), backEdges);
      let predicate = random.pick(predicates);
      if (random.chance(0.15)) predicate = random.pick(s.ops('Switch', [predicate, random.pick(predicates)]).outputs);
      if (random.chance(0.3)) predicate = s.op('Identity', [predicate]);
      const branch = (y) => grow(y, depth - 1);
      const [y, index] = merged(s, x, predicate, [branch, branch]);
      all.push(index);
      return grow(y, depth - 1);
    };
    const fetched = [grow(s.op('Abs', [s.input([5])]), 3), ...all.filter(() => random.chance(0.02))];
    const graph = withLoopsClosed(s.graph, backEdges);
    const sessions = [plainSession(graph), compiledSession(graph, backend)];
    for (let run = 0; run < 4; run++) {
      for (const { name } of flags) s.feeds[name] = tf.tensor(random.chance(0.05) ? [true, true] : random.chance(0.5));
      const request = { feeds: s.feeds, fetches: fetched.map(({ name }) => name) };
      const [expected, actual] = sessions.map((session) => outcomeOf(session, request));
      const label = s.notes.join('');
      seen[Array.isArray(expected) ? 'answers' : 'errors']++;
      assert.equal(actual.code, expected.code, label);
      if (!expected.code) expected.forEach((tensor, i) => assertSameTensor(actual[i], tensor, label));
    }
    sessions.forEach((session) => session.close());
  }
  assert.ok(seen.answers > seen.errors && seen.errors > 0, JSON.stringify(seen));
});
