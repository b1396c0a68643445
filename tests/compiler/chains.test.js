// Networks that run in bands give the answers of the plain path, in whatever order the bands run.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { range } from '../../dist/core/shape.js';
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

/** A small cache makes small networks worth cutting. Its tiles run one by one, so a band that needs another shows. */
function reordering(backend, random) {
  // How many tiles there are must not change what is drawn next.
  const order = seededRandom(random.int(1, 2 ** 20));
  return {
    ...backend,
    threads: random.int(2, 3),
    target: { ...backend.target, l2Bytes: 2 ** random.int(14, 18) },
    run: (kernel, args, tiles) => order.shuffled(range(tiles)).every((tile) => backend.run(kernel, args, 1, tile)),
  };
}

/** Each takes and gives `[batch, height, width, channels]`. */
function layersOf(s, random) {
  const scaled = (shape, depth) => s.weights(shape, () => random.float(-1.5, 1.5) / Math.sqrt(depth));
  const window = () => ({
    strides: [
      1,
      ...random.pick([
        [1, 1],
        [1, 1],
        [2, 1],
      ]),
      1,
    ],
    padding: 'SAME',
  });
  const dense = (x, width = 16 * random.int(1, 4)) =>
    s.op('BatchMatMulV2', [x, scaled([x.shape[3], width], x.shape[3])]);
  const center = (x, axes) => s.op('Sub', [x, s.op('Mean', [x, axes], { keep_dims: true })]);
  return [
    (x) => s.op('Tanh', [dense(x)]),
    (x) => dense(x, random.int(3, 40)),
    (x) => s.op('AddV2', [x, dense(s.op('Relu', [dense(x)]), x.shape[3])]),
    (x) => s.op('Conv2D', [x, scaled([3, 3, x.shape[3], 16], 9 * x.shape[3])], window()),
    (x) => s.op('DepthwiseConv2dNative', [x, scaled([3, 3, x.shape[3], 1], 9)], window()),
    (x) => s.op('MaxPool', [x], { ...window(), ksize: [1, 2, 2, 1] }),
    (x) => center(x, random.pick([[3], [1, 2], [0]])),
    (x) => s.op('ConcatV2', [x, dense(x, 16), 3]),
    (x) => s.op('ReverseV2', [x, [random.int(0, 3)]]),
    (x) => s.op('Transpose', [x, [...random.shuffled([0, 1, 2]), 3]]),
    (x) => s.op('GatherV2', [x, s.fed(s.values([6], () => random.int(0, x.shape[2] - 1), 'int32')), 2]),
    (x) => {
      const [gate, value] = s.ops('Split', [3, dense(x, 128)], { num_split: 2 }).outputs;
      return s.op('Mul', [s.op('Sigmoid', [gate]), value]);
    },
    (x) => {
      const scores = s.op('BatchMatMulV2', [dense(x, 16), s.op('Tanh', [dense(x, 16)])], { adj_y: true });
      return s.op('BatchMatMulV2', [s.op('Softmax', [scores]), x]);
    },
  ];
}

/** A program with less work than this product is not cut at all. */
const ballastOf = (s) => s.op('MatMul', [s.input([160, 160]), s.input([160, 160])]);

test('chains of kernels give the answers of the plain path', () => {
  const random = seededRandom(SEED);
  let [runs, chained] = [0, 0];
  for (let round = 0; round < 10 * EFFORT; round++) {
    const s = new Sketch(random);
    const layers = layersOf(s, random);
    const pool = [s.input([random.pick([1, 2, 6]), random.pick([4, 6, 12]), random.int(3, 12), random.pick([5, 32])])];
    for (let count = random.int(3, 7); count > 0; count--) pool.push(random.pick(layers)(pool.at(-1)));
    const outputs = [pool.at(-1), ...pool.slice(1, -1).filter(() => random.chance(0.1)), ballastOf(s)];
    const request = { feeds: s.feeds, fetches: outputs.map((output) => output.name) };
    const expected = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      const session = compiledSession(s.graph, random.chance(0.3) ? backend : reordering(backend, random));
      const { results, steps } = observedRun(session, request);
      session.close();
      const label = `${backend.target.name}: ${s.notes.join('')}`;
      expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, label));
      assert.deepEqual(plainOps(steps), [], label);
      runs++;
      if (steps.some((step) => /^\d+ bands of/.test(step.kind))) chained++;
    }
  }
  assert.ok(chained > runs / 2, `only ${chained} of ${runs} runs had a chain`);
});

test('a chain cuts each image of a batch, and each head of an attention, into rows', () => {
  const random = seededRandom(SEED);
  const convolutions = (s) =>
    [32, 16].reduce(
      (x, width) => {
        const filter = s.constant(s.values([3, 3, x.shape[3], width], () => random.float(-0.1, 0.1)));
        return s.op('Relu', [s.op('Conv2D', [x, filter], { strides: [1, 1, 1, 1], padding: 'SAME' })]);
      },
      s.input([3, 32, 24, 16]),
    );
  const attention = (s) => {
    const [q, k, v] = range(3).map(() => s.op('Transpose', [s.input([2, 128, 3, 16]), [0, 2, 1, 3]]));
    return s.op('BatchMatMulV2', [s.op('Softmax', [s.op('BatchMatMulV2', [q, k], { adj_y: true })]), v]);
  };
  for (const [build, wholes] of [
    [convolutions, 3],
    [attention, 6],
  ]) {
    const s = new Sketch(random);
    const request = { feeds: s.feeds, fetches: [ballastOf(s), build(s)].map((output) => output.name) };
    const [, expected] = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      const target = { ...backend.target, l2Bytes: 2 ** 16 };
      const session = compiledSession(s.graph, { ...reordering(backend, random), threads: 2, target });
      const { results, steps } = observedRun(session, request);
      session.close();
      const kinds = steps.map((step) => step.kind);
      assertSameTensor(results[1], expected, backend.target.name);
      const isCutFiner = (kind) => parseInt(kind) > wholes && /bands of .*(3x8x6x|2x3x128x128)/.test(kind);
      assert.ok(kinds.some(isCutFiner), kinds.join('\n'));
    }
  }
});

test('a narrowing product of few rows is summed in a part for each thread, and gives the answers of the plain path', () => {
  const random = seededRandom(SEED);
  for (let round = 0; round < 5 * EFFORT; round++) {
    const s = new Sketch(random);
    const [threads, narrow] = [random.int(2, 4), random.int(8, 100)];
    const wide = threads * 16 * random.int(15, 20);
    const weights = (shape, depth) => s.constant(s.values(shape, () => random.float(-1.5, 1.5) / Math.sqrt(depth)));
    const options = { strides: [1, 1, 1, 1], padding: 'SAME' };
    const x = s.input([1, random.int(4, 7), random.int(4, 9), narrow]);
    let y = s.op('Relu6', [s.op('Conv2D', [x, weights([1, 1, narrow, wide], narrow)], options)]);
    if (random.chance(0.7)) y = s.op('DepthwiseConv2dNative', [y, weights([3, 3, wide, 1], 9)], options);
    const sum = s.op('AddV2', [x, s.op('Conv2D', [y, weights([1, 1, wide, narrow], wide)], options)]);
    const request = { feeds: s.feeds, fetches: [sum.name, ballastOf(s).name] };
    const [expected] = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      const target = { ...backend.target, l2Bytes: 2 ** random.int(17, 20), hasSpareAdders: random.chance(0.5) };
      const session = compiledSession(s.graph, { ...reordering(backend, random), threads, target });
      const { results, steps } = observedRun(session, request);
      session.close();
      const label = `${backend.target.name}: ${s.notes.join('')}`;
      assertSameTensor(results[0], expected, label);
      assert.match(steps.map((step) => step.kind).join('; '), new RegExp(`over ${wide / threads}\\b`), label);
    }
  }
});

test('borders that are filled along with the step before them give the answers of the plain path', () => {
  const random = seededRandom(SEED);
  let [runs, carried] = [0, 0];
  for (let round = 0; round < 10 * EFFORT; round++) {
    const s = new Sketch(random);
    let x = s.input([random.pick([1, 1, 3]), random.int(9, 20), random.int(9, 20), 24]);
    for (let layer = 0; layer < 2; layer++) {
      const y = s.op('BatchMatMulV2', [x, s.constant(s.values([x.shape[3], random.int(17, 48)]))]);
      const margin = (width = random.int(0, 2)) => [width, random.chance(0.7) ? width : random.int(0, 2)];
      const margins = [[0, 0], margin(1), margin(), random.chance(0.2) ? margin() : [0, 0]];
      const padded = s.op('PadV2', [y, margins, s.constant(s.values([]))]);
      x = s.op('AvgPool', [padded], { ksize: [1, 3, 3, 1], strides: [1, 1, 1, 1], padding: 'VALID' });
    }
    const request = { feeds: s.feeds, fetches: [x.name, ballastOf(s).name] };
    const [expected] = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      // In so small a cache, no border is filled once and for all.
      const target = { ...backend.target, l2Bytes: 2 ** 14 };
      const session = compiledSession(s.graph, { ...reordering(backend, random), target });
      const { results, steps } = observedRun(session, request);
      session.close();
      assertSameTensor(results[0], expected, `${backend.target.name}: ${s.notes.join('')}`);
      runs++;
      if (!steps.some(({ kind }) => /(^|, |bands of )PadV2 /.test(kind))) carried++;
    }
  }
  assert.ok(carried > runs / 3, `only ${carried} of ${runs} runs had no pass for a border`);
});

test('steps that go to and fro through their weights give the answers of the plain path', () => {
  const random = seededRandom(SEED);
  for (let round = 0; round < 4 * EFFORT; round++) {
    const s = new Sketch(random);
    const [width, gates] = [random.pick([64, 96, random.int(65, 127)]), random.int(1, 3)];
    const weights = s.constant(s.values([width, gates * width], () => random.float(-0.1, 0.1)));
    let state = s.input([random.int(1, 2), width]);
    for (let step = 0; step < 5; step++) {
      const { outputs } = s.ops('Split', [1, s.op('MatMul', [state, weights])], { num_split: gates });
      state = s.op('Tanh', [s.op('AddN', [state, ...outputs])]);
    }
    const request = { feeds: s.feeds, fetches: [state.name, ballastOf(s).name] };
    const [expected] = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      const target = { ...backend.target, l1Bytes: 2 ** random.int(10, 13), l2Bytes: 2 * gates * width ** 2 };
      const session = compiledSession(s.graph, { ...reordering(backend, random), threads: 2, target });
      const { results, steps } = observedRun(session, request);
      session.close();
      const label = `${backend.target.name}: ${s.notes.join('')}`;
      assertSameTensor(results[0], expected, label);
      assert.match(steps.map((step) => step.kind).join(), /backwards/, label);
    }
  }
});

test('the steps of a gated recurrent layer are chains, and are handed to the threads together', () => {
  const random = seededRandom(SEED);
  const s = new Sketch(random);
  const weights = s.constant(s.values([192, 576], () => random.float(-0.1, 0.1)));
  let state = s.input([1, 192]);
  for (let step = 0; step < 80; step++) {
    const [z, r, h] = s.ops('Split', [1, s.op('MatMul', [state, weights])], { num_split: 3 }).outputs;
    const proposal = s.op('Tanh', [s.op('AddV2', [s.op('Mul', [s.op('Sigmoid', [r]), h]), s.input([1, 192])])]);
    state = s.op('AddV2', [proposal, s.op('Mul', [s.op('Sigmoid', [z]), s.op('Sub', [state, proposal])])]);
  }
  const request = { feeds: s.feeds, fetches: [state.name] };
  const [expected] = plainSession(s.graph).run(request);
  for (const backend of BACKENDS) {
    const lengths = [];
    const runInTurn = (calls, tiles) => lengths.push(calls.length) && backend.runInTurn(calls, tiles);
    const session = compiledSession(s.graph, { ...backend, runInTurn });
    const [oneByOne] = observedRun(session, request).results;
    assertSameTensor(oneByOne, expected, backend.target.name);
    for (let run = 0; run < 20; run++) assert.deepEqual(session.run(request)[0].data(), oneByOne.data());
    assert.deepEqual(lengths.slice(0, 2), [64, 16], backend.target.name);
    session.close();
  }
});

test('what one chain leaves for later ones, each band its own part, gives the answers of the plain path', () => {
  const random = seededRandom(SEED);
  let [runs, chained] = [0, 0];
  for (let round = 0; round < 6 * EFFORT; round++) {
    const s = new Sketch(random);
    // With four lanes, only single rows are sure to be worth a chain.
    const [length, batch, width] = [random.int(3, 6), round % 2 ? random.int(2, 3) : 1, 96 * random.int(1, 2)];
    const weights = (depth) => s.constant(s.values([depth, 2 * width], () => random.float(-0.1, 0.1)));
    const projected = s.op('BatchMatMulV2', [s.input([length, batch, 24]), weights(24)]);
    const recurrent = weights(width);
    const fetches = [ballastOf(s)];
    let [state, cell] = [s.input([batch, width]), s.op('Tanh', [s.input([batch, width])])];
    for (const row of random.shuffled(s.ops('Unpack', [projected], { num: length }).outputs)) {
      const sum = s.op('AddV2', [row, s.op('MatMul', [state, recurrent])]);
      const [gate, value] = s.ops('Split', [1, sum], { num_split: 2 }).outputs;
      cell = s.op('AddV2', [s.op('Mul', [s.op('Sigmoid', [gate]), cell]), value]);
      state = s.op('Tanh', [cell]);
      if (random.chance(0.1)) fetches.push(random.pick([cell, row, s.op('ReverseV2', [cell, [1]])]));
    }
    const request = { feeds: s.feeds, fetches: [...fetches, state].map((output) => output.name) };
    const expected = plainSession(s.graph).run(request);
    for (const backend of BACKENDS) {
      const session = compiledSession(s.graph, reordering(backend, random));
      const { results, steps } = observedRun(session, request);
      session.close();
      expected.forEach((tensor, i) =>
        assertSameTensor(results[i], tensor, `${backend.target.name}: ${s.notes.join('')}`),
      );
      runs++;
      if (steps.filter(({ kind }) => /^[23] bands of .*Sigmoid/.test(kind)).length > 1) chained++;
    }
  }
  assert.ok(chained > runs / 2, `only ${chained} of ${runs} runs had several chains`);
});

test('an index that is out of range inside a chain is reported', () => {
  const random = seededRandom(SEED);
  const s = new Sketch(random);
  const indices = s.fed(s.values([64], () => random.int(0, 49), 'int32'));
  const rows = s.op('GatherV2', [s.constant(s.values([50, 128])), indices, 0]);
  const y = s.op('Softmax', [s.op('MatMul', [rows, s.constant(s.values([128, 512]))])]);
  const wrong = s.values([64], (_, i) => (i === 60 ? 50 : 0), 'int32');
  for (const backend of BACKENDS) {
    // The chain pays only where the weights stay in the cache, whatever this machine has.
    const target = { ...backend.target, l1Bytes: 2 ** 15, l2Bytes: 2 ** 20 };
    const session = compiledSession(s.graph, { ...backend, target });
    const { steps } = observedRun(session, { feeds: s.feeds, fetches: [y.name] });
    assert.match(steps.map((step) => step.kind).join('; '), /bands of GatherV2/);
    assert.throws(() => session.run({ feeds: { [indices.name]: wrong }, fetches: [y.name] }), {
      code: 'INVALID_ARGUMENT',
    });
    session.close();
  }
});
