// Clusters whose rows the data deals out: they are padded to a few sizes, and give the plain path's results.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import {
  assertSameTensor,
  BACKENDS,
  compiledSession,
  EFFORT,
  observedRun,
  plainOps,
  plainSession,
  SEED,
  Sketch,
} from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const [ROWS, WIDTH] = [80, 6];

/** Deals the rows of fed matrices out. `feedsFor` puts so many of them in each share but the first. */
function dealing(seed, parts = 2) {
  const s = new Sketch(seededRandom(seed));
  const routes = s.fed(tf.zeros([ROWS], { dtype: 'int32' }));
  const deal = (x = s.input([ROWS, WIDTH]), by = routes) =>
    s.ops('DynamicPartition', [x, by], { num_partitions: parts }).outputs.slice(1);
  const routed = (...counts) => {
    const owners = counts.flatMap((count, i) => Array(count).fill(i + 1));
    return tf.tensor(s.random.shuffled([...owners, ...Array(ROWS - owners.length).fill(0)]), { dtype: 'int32' });
  };
  return { s, deal, routed, feedsFor: (...counts) => ({ ...s.feeds, [routes.name]: routed(...counts) }) };
}

function outcomeOf(session, request) {
  try {
    return observedRun(session, request);
  } catch (error) {
    return { error };
  }
}

/** Gives how many blocks and kernels are alive after each run on the last back end, and the steps of its last. */
function compare(s, outputs, allFeeds, targets = []) {
  const requests = allFeeds.map((feeds) => ({ feeds, fetches: outputs.map(({ name }) => name), targets }));
  const plain = plainSession(s.graph);
  const expected = requests.map((request) => outcomeOf(plain, request));
  return BACKENDS.map((backend) => {
    const session = compiledSession(s.graph, backend);
    const runs = requests.map((request, run) => {
      const { results, steps, error } = outcomeOf(session, request);
      const label = `run ${run} on ${backend.target.name}: ${s.notes.join('')}`;
      assert.equal(error?.code, expected[run].error?.code, `${label} ${error ?? expected[run].error}`);
      results?.forEach((y, i) => assertSameTensor(y, expected[run].results[i], `${outputs[i].name} in ${label}`, 1e-4));
      return { held: backend.alive.size, steps, error };
    });
    session.close();
    return runs;
  }).at(-1);
}

const floats = (s, ...shape) => s.constant(s.values(shape));

/** Each takes two matrices of one share. Those that mix its rows up must be left unpadded. */
const ROW_WISE = {
  'a dense layer': (s, x) =>
    s.op('Relu', [s.op('BiasAdd', [s.op('MatMul', [x, floats(s, WIDTH, WIDTH)]), floats(s, WIDTH)])]),
  'broadcast arithmetic': (s, x, y) => s.op('Mul', [s.op('Sub', [x, floats(s, 1, WIDTH)]), s.op('Tanh', [y])]),
  'a softmax': (s, x) => s.op('Softmax', [x]),
  'a centring': (s, x) => s.op('Sub', [x, s.op('Mean', [x, [-1]], { keep_dims: true })]),
  'a choice': (s, x, y) => s.op('Select', [s.op('Less', [s.op('Max', [x, 1]), s.op('Max', [y, 1])]), x, y]),
  'a join and a slice': (s, x, y) =>
    s.op(
      'StridedSlice',
      [s.op('ConcatV2', [x, y, -1]), [0, 3], [0, 3 + WIDTH], [1, 1]],
      s.random.pick([{ ellipsis_mask: 1 }, { begin_mask: 1, end_mask: 1 }]),
    ),
  'a stack': (s, x, y) => s.op('Sum', [s.op('Pack', [x, y], { axis: 1 }), 1]),
  'a convolution': (s, x) => {
    const attrs = { strides: [1, 1, 1, 1], padding: 'SAME' };
    return s.op('Reshape', [
      s.op('Conv2D', [s.op('Reshape', [x, [-1, 3, 2, 1]]), floats(s, 2, 2, 1, 1)], attrs),
      [-1, WIDTH],
    ]);
  },
  'a lookup': (s, x) => s.op('GatherV2', [floats(s, WIDTH, WIDTH), s.op('ArgMax', [x, 1]), 0]),
  'a sum of the rows': (s, x, y) => s.op('AddV2', [x, s.op('Sum', [y, 0])]),
  'the greatest row': (s, x, y) => s.op('AddV2', [x, s.op('Max', [y, 0])]),
  'the gradients of a layer': (s, x, y) =>
    s.op('BiasAdd', [s.op('MatMul', [x, s.op('MatMul', [x, y], { transpose_a: true })]), s.op('BiasAddGrad', [y])]),
  'sums of segments': (s, x, y) => s.op('MatMul', [x, s.op('UnsortedSegmentSum', [y, s.op('ArgMax', [x, 1]), WIDTH])]),
};
const MIXING = {
  'the mean row': (s, x, y) => s.op('AddV2', [x, s.op('Mean', [y, s.random.pick([0, -2])])]),
  'a sum along the last axis but one': (s, x, y) => s.op('AddV2', [x, s.op('Sum', [y, -2])]),
  'a softmax of the rows': (s, x, y) =>
    s.op('Mul', [x, s.op('ExpandDims', [s.op('Softmax', [s.op('Sum', [y, 1])]), 1])]),
  attention: (s, x, y) => s.op('MatMul', [s.op('Tanh', [s.op('MatMul', [x, y], { transpose_b: true })]), y]),
  'an outer difference': (s, x, y) =>
    s.op('Mul', [
      x,
      s.op('Sum', [s.op('Sub', [s.op('Sum', [x, 1], { keep_dims: true }), s.op('Sum', [y, 1])]), 1], {
        keep_dims: true,
      }),
    ]),
  'the last row': (s, x, y) => s.op('AddV2', [x, s.op('StridedSlice', [y, [-2], [-1], [1]])]),
  'a reversal': (s, x) => s.op('StridedSlice', [x, [0], [0], [-1]], { begin_mask: 1, end_mask: 1 }),
  'a running sum': (s, x) => s.op('Cumsum', [x, 0], { reverse: true }),
  'the size': (s, x) => s.op('RealDiv', [x, s.op('Cast', [s.op('Size', [x])], { DstT: 'float32' })]),
  'other rows': (s, x) => s.op('Reshape', [s.op('Softmax', [s.op('Reshape', [x, [-1, 2]])]), [-1, WIDTH]]),
  'a longer list': (s, x, y) => s.op('AddV2', [x, s.op('Sum', [s.op('ConcatV2', [x, y, s.random.pick([0, -2])]), 0])]),
  'a new first axis': (s, x, y) => s.op('AddV2', [x, s.op('Sum', [s.op('ExpandDims', [y, 0]), 1])]),
};

for (const [name, build] of Object.entries(ROW_WISE)) {
  test(`one program serves several sizes of ${name}`, () => {
    const { s, deal, feedsFor } = dealing(SEED);
    const y = s.op('Tanh', [build(s, ...deal(), ...deal())]);
    const runs = compare(
      s,
      [y],
      [65, 72, 67, 70].map((count) => feedsFor(count)),
    );
    assert.equal(new Set(runs.map(({ held }) => held)).size, 1);
    assert.deepEqual(new Set(plainOps(runs[3].steps)), new Set(['DynamicPartition']));
  });
}

for (const [name, build] of Object.entries(MIXING)) {
  test(`padding does not show in ${name}`, () => {
    const { s, deal, feedsFor } = dealing(SEED);
    const runs = compare(
      s,
      [s.op('Tanh', [build(s, ...deal(), ...deal())])],
      [5, 65, 72].map((count) => feedsFor(count)),
    );
    assert.ok(runs.every(({ error }) => !error));
  });
}

test('random stacks of those, for any number of rows', () => {
  const builders = [ROW_WISE, ROW_WISE, MIXING].flatMap(Object.values);
  for (let seed = SEED; seed < SEED + 25 * EFFORT; seed++) {
    const { s, deal, feedsFor } = dealing(seed, 3);
    const { pick, int } = s.random;
    const [xs, ys] = [deal(), deal()];
    const outputs = xs.map((x, i) => {
      const values = [x, ys[i]];
      for (let left = int(1, 3); left--;) values.push(s.op('Tanh', [pick(builders)(s, values.at(-1), pick(values))]));
      return values.at(-1);
    });
    const count = () => pick([int(0, 6), int(5, 40)]);
    compare(
      s,
      outputs,
      [0, 1, 2].map(() => feedsFor(count(), count())),
    );
  }
});

test('an infinity in the last row is summed once', () => {
  const { s, deal, feedsFor } = dealing(SEED);
  const [[x], [y]] = [deal(s.input([ROWS, WIDTH], () => Infinity)), deal(s.input([ROWS, WIDTH], () => 1))];
  const sums = [s.op('MatMul', [x, y], { transpose_a: true }), s.op('MatMul', [y, x], { transpose_a: true })];
  compare(s, sums, [feedsFor(9)]);
});

test('what fails without padding fails with it', () => {
  const codesOf = (runs) => runs.map(({ error }) => error?.code);
  const [fine, refused] = [undefined, 'INVALID_ARGUMENT'];
  {
    const { s, deal, routed, feedsFor } = dealing(SEED);
    const others = s.fed(routed(10));
    const sum = s.op('Tanh', [s.op('AddV2', [...deal(), ...deal(undefined, others)])]);
    assert.deepEqual(
      codesOf(
        compare(
          s,
          [sum],
          [10, 11, 1].map((count) => feedsFor(count)),
        ),
      ),
      [fine, refused, fine],
    );
  }
  {
    const { s, deal, feedsFor } = dealing(SEED);
    const sum = s.op('Tanh', [s.op('AddV2', [...deal(), floats(s, 12, WIDTH)])]);
    assert.deepEqual(
      codesOf(
        compare(
          s,
          [sum],
          [12, 11].map((count) => feedsFor(count)),
        ),
      ),
      [fine, refused],
    );
  }
  for (const make of ['fed', 'constant']) {
    const { s, deal, feedsFor } = dealing(SEED);
    const rows = s.op('GatherV2', [s.op('Tanh', deal()), s[make](tf.tensor([0, 9], { dtype: 'int32' })), 0]);
    assert.deepEqual(
      codesOf(
        compare(
          s,
          [rows],
          [10, 9].map((count) => feedsFor(count)),
        ),
      ),
      [fine, refused],
    );
  }
});

test('a training step of two experts is compiled for each size, and not for each pair', () => {
  const { s, deal, feedsFor } = dealing(SEED, 3);
  const handles = [0, 1].map((i) =>
    s.op('VarHandleOp', [], { dtype: 'float32', shape: [WIDTH, WIDTH], shared_name: `w${i}` }),
  );
  const starts = handles.map((handle) => s.ops('AssignVariableOp', [handle, floats(s, WIDTH, WIDTH)]).name);
  const read = (handle, options) => s.op('ReadVariableOp', [handle], { dtype: 'float32' }, options);
  const updated = deal().map((x, i) => {
    const y = s.op('Tanh', [s.op('MatMul', [x, read(handles[i])])]);
    const step = s.op('Mul', [s.op('MatMul', [x, y], { transpose_a: true }), s.constant(tf.tensor(0.01))]);
    return read(handles[i], { controlInputs: [s.ops('AssignSubVariableOp', [handles[i], step])] });
  });
  // The first steps find out that the weights change.
  const sizes = [
    [10, 30],
    [10, 30],
    [10, 30],
    [20, 14],
    [9, 29],
    [18, 15],
    [11, 13],
    [19, 31],
  ];
  const requests = sizes.map((counts) => ({ feeds: feedsFor(...counts), fetches: updated.map(({ name }) => name) }));
  const train = (session, after = () => {}) => {
    session.run({ targets: starts });
    const results = requests.map((request) => [session.run(request), after()][0]);
    session.close();
    return results.flat();
  };
  const expected = train(plainSession(s.graph));
  for (const backend of BACKENDS) {
    const held = [];
    const results = train(compiledSession(s.graph, backend), () => held.push(backend.alive.size));
    results.forEach((w, i) => assertSameTensor(w, expected[i], backend.target.name, 1e-4));
    assert.deepEqual(held.slice(4), Array(4).fill(held[3]));
  }
});

test('asynchronous runs, and inputs that are lent, are padded too', async () => {
  const { s, deal, feedsFor } = dealing(SEED);
  const [x] = deal(s.input([ROWS, 300]));
  const fetches = [s.op('Tanh', [x]).name, s.op('Sum', [x, 0]).name];
  const requests = [65, 70, 3].map((count) => ({ feeds: feedsFor(count), fetches }));
  const expected = requests.flatMap((request) => plainSession(s.graph).run(request));
  for (const backend of BACKENDS) {
    const session = compiledSession(s.graph, backend);
    const results = await Promise.all(requests.map((request) => session.runAsync(request)));
    session.close();
    results.flat().forEach((y, i) => assertSameTensor(y, expected[i], backend.target.name));
  }
});
