// What every rank of a job runs, over Open MPI and over its stand-in alike. Each rank makes its own assertions.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { joinMpi } from '../../../dist/distribute.js';
import * as tf from '../../../dist/index.js';
import { Adam, batches, Checkpoints, layers, losses, SGD } from '../../../dist/train.js';
import { plainOps } from '../fast-path.js';
import { assertFails } from '../status.js';
import { assertValues, MODES } from '../training.js';

const { ops } = tf;
const ranksOf = ({ size }) => Array.from({ length: size }, (_, rank) => rank);
const trainable = (net) => net.variables.filter((variable) => variable.trainable);
const SPECS = { x: { dtype: 'float32', shape: [-1, 3] }, y: { dtype: 'float32', shape: [-1, 2] } };
const examples = (count) => ({
  x: ops.statelessRandomNormal([count, 3], [1, 2]),
  y: ops.statelessRandomNormal([count, 2], [3, 4]),
});

function assertSameOnAll(group, variables) {
  for (const variable of variables) assert.deepEqual(group.broadcast(variable).bytes(), variable.read().bytes());
}

function reductions(group) {
  const reals = ['float16', 'bfloat16', 'float32', 'float64', 'int8', 'int16', 'int32', 'int64'];
  const cases = [
    ...[...reals, 'uint8', 'uint16', 'uint32', 'uint64'].flatMap((dtype) =>
      ['sum', 'min', 'max', 'prod'].map((reduction) => [dtype, reduction]),
    ),
    ...['float16', 'float32', 'float64', 'complex64', 'complex128'].map((dtype) => [dtype, 'mean']),
    ...['sum', 'prod'].map((reduction) => ['complex64', reduction]),
  ];
  for (const [dtype, reduction] of cases) {
    const valueOn = (rank) => ops.cast([[rank + 1, 4 - rank, 2]], { dstT: dtype });
    const got = group.allReduce(valueOn(group.rank), reduction);
    assert.deepEqual([got.dtype, got.shape], [dtype, [1, 3]]);
    const want = ops[reduction](ops.pack(ranksOf(group).map(valueOn)), 0);
    assertValues([...got.data()].map(Number), [...want.data()].map(Number), `the ${reduction} of ${dtype}`);
  }
  const isLast = group.rank === group.size - 1;
  assert.equal(group.allReduce(2n ** 60n + 1n).toJS(), BigInt(group.size) * (2n ** 60n + 1n));
  assert.deepEqual(group.allReduce([isLast, false], 'max').toJS(), [true, false]);
  assert.deepEqual(group.allReduce([!isLast, true], 'min').toJS(), [false, true]);
  assert.equal(group.allReduce(isLast ? NaN : 1, 'max').toJS(), NaN);
  for (const dtype of ['float32', 'int32'])
    assert.deepEqual(group.allReduce(tf.zeros([0, 2], { dtype })).shape, [0, 2]);
  assert.ok(
    group
      .allReduce(tf.ones([50_000]))
      .data()
      .every((value) => value === group.size),
  );

  assertFails(() => group.allReduce(1, 'median'), 'INVALID_ARGUMENT', /no 'median'; it has sum, mean/);
  assertFails(() => group.allReduce(1n, 'mean'), 'INVALID_ARGUMENT', /the mean of int64/);
  assertFails(() => group.allReduce('a'), 'INVALID_ARGUMENT', /the sum of string/);
  const [tape, x] = [new tf.GradientTape(), tf.tensor(1)];
  tape.watch(x);
  assert.throws(
    () =>
      tape.gradient(
        tape.record(() => group.allReduce(x)),
        [x],
      ),
    /gradient/,
  );
}

function broadcasts(group) {
  const valuesOn = (rank) => [[rank, 0.5], BigInt(rank), [rank > 0], ['é'.repeat(rank), ''], { re: 1, im: rank }, []];
  for (const root of ranksOf(group)) {
    const got = valuesOn(group.rank).map((value) => group.broadcast(value, { root }).toJS());
    assert.deepEqual(got, valuesOn(root));
  }
  for (const root of [-1, 0.5, group.size])
    assertFails(() => group.broadcast(1, { root }), 'INVALID_ARGUMENT', /root must be a rank from 0 to/);
  assertFails(() => group.broadcast(new tf.Variable(1).handle), 'INVALID_ARGUMENT', /cannot send a resource/);
}

function disagreements(group) {
  const odd = (usual, other) => (group.rank === 1 ? other : usual);
  const fails = (action, message) => assertFails(action, 'INVALID_ARGUMENT', message);
  const shapes = /ranks disagree in allReduce 'sum': rank 0 has .*shape float32 \[2, ?3\], but rank 1 has .*\[3, ?2\]/;
  fails(() => group.allReduce(tf.ones(odd([2, 3], [3, 2]))), shapes);
  fails(() => group.allReduce(odd(1, 'a')), /float32 \[\], but rank 1 has .*string/);
  fails(() => group.allReduce(1, odd('sum', 'max')), /rank 0 calls allReduce 'sum', but rank 1 calls allReduce 'max'/);
  fails(() => group[odd('allReduce', 'broadcast')](1), /rank 1 calls broadcast from rank 0/);
  fails(() => group.broadcast(1, { root: odd(0, 1) }), /rank 1 calls broadcast from rank 1/);
  const [a, b] = [new tf.Variable([1]), new tf.Variable([1, 2])];
  fails(() => new SGD([odd(a, b)], { group }), /in new SGD: rank 0 has variable 0 .*\[1\], but rank 1 .*\[2\]/);
  fails(() => new SGD(odd([a], [a, b]), { group }), /rank 0 has no more/);
  fails(() => new SGD([a], { group, momentum: odd(0.5, 0.9) }), /momentum 0.5 .*momentum 0.9/);
  fails(() => batches(examples(4), { size: 2, seed: odd(1, 2), group }), /in batches: .*seed 1.*seed 2/);
  assert.equal(group.allReduce(1).toJS(), group.size, 'the group is still of use');
}

async function shares(group) {
  const items = Array.from({ length: 11 }, (_, i) => i);
  const options = { size: 5, epochs: 2, seed: 3, skip: 1 };
  const stream = async function* () {
    yield* items;
  };
  for (const source of [{ items }, stream]) {
    const whole = batches(source, options);
    for await (const share of batches(source, { ...options, group })) {
      const { value: batch } = await whole.next();
      const own = JSON.stringify(share.items ?? share);
      const all = ranksOf(group).map((root) => JSON.parse(group.broadcast(own, { root }).toJS()));
      assert.deepEqual(all.flat(), batch.items ?? batch);
      assert.ok([0, 1].includes(all[0].length - all.at(-1).length));
    }
    assert.ok((await whole.next()).done);
  }
}

/** Shares are uneven, and the last batch of an epoch has one example, which leaves ranks without any. */
function sameAsOneProcess(group) {
  const ownLoss = (y, got) => ops.mean(ops.square(ops.sub(got, y)), [0, 1]);
  const train = (mode, loss, order, group) => {
    const dense = [layers.dense(4, { activation: 'tanh' }), layers.dense(2)];
    const net = layers.sequential([3], dense, { seed: 1 + (group?.rank ?? 0) });
    const adam = new Adam(net.variables, { learningRate: 0.05, clipNorm: 0.5, group });
    const step = mode(SPECS, ({ x, y }) => ({ loss: adam.minimize(() => loss(y, net(x))) }));
    const all = order(batches(examples(11), { size: 5, epochs: 2, seed: 1, group }));
    return { losses: Array.from(all, (batch) => step(batch).loss.toJS()), variables: net.variables };
  };
  const want = train(MODES.eager, ownLoss, (all) => all);
  for (const mode of Object.values(MODES)) {
    for (const [loss, order] of [
      [losses.meanSquaredError, (all) => [...all]],
      [ownLoss, (all) => all],
    ]) {
      const got = train(mode, loss, order, group);
      assertValues(got.losses, want.losses, 'the losses');
      got.variables.forEach((variable, i) => assertValues(variable, want.variables[i].read().data(), variable.name));
      assertSameOnAll(group, got.variables);
    }
  }
}

function sparseAndMissingGradients(group) {
  for (const mode of Object.values(MODES)) {
    const [table, unused] = [new tf.Variable(tf.zeros([4])), new tf.Variable([1], { dtype: 'float64' })];
    const sgd = new SGD([table, unused], { learningRate: group.size, group });
    const rows = (ids) => ops.resourceGather(table.handle, ids, { dtype: 'float32' });
    const step = mode(
      { ids: { dtype: 'int32', shape: [-1] } },
      ({ ids }) => void sgd.minimize(() => ops.sum(rows(ids), 0)),
    );
    step({ ids: tf.tensor(group.rank ? [1] : [0, 1, 0], { dtype: 'int32' }) });
    assertValues(table, [-2, -group.size, 0, 0]);
  }
  const [some, none] = [new tf.Variable(1), new tf.Variable(1)];
  const sgd = new SGD([some, none], { learningRate: 0.5, weightDecay: 1, group });
  sgd.apply([group.rank ? null : group.size, null]);
  assertValues([some.read().toJS(), none.read().toJS()], [0, 1]);
  if (group.size === 1) return;
  const step = tf.trace({}, () => sgd.apply([1, group.rank ? 1 : null]));
  assertFails(() => step({}), 'INVALID_ARGUMENT', /in an optimizer's step: rank 0 has no more, .*gradient 1/);
}

function stateOfLayers(group) {
  const net = layers.sequential([3], [layers.batchNorm({ momentum: 0 }), layers.dense(64), layers.dropout(0.5)], {
    seed: 1,
  });
  const sgd = new SGD(trainable(net), { group });
  let output;
  const step = tf.trace({ x: SPECS.x }, ({ x }) => {
    sgd.minimize(() => ops.mean(ops.square((output = net(x, { training: true }))), [0, 1]));
    return { output };
  });
  const { x } = examples(7);
  for (const batch of batches({ x }, { size: 7, group })) {
    const dropped = ops.cast(ops.equal(ops.gatherV2(step(batch).output, 0, 0), 0), { dstT: 'int32' });
    const counts = group.allReduce(dropped).data();
    assert.ok(counts.includes(1), 'a value is dropped on one rank alone');
  }
  const movingMean = net.variables.find(({ name }) => name.endsWith('moving_mean'));
  assertValues(movingMean, ops.mean(x, 0).data(), 'the moving mean');
  for (const batch of batches(examples(1), { size: 1, group })) step({ x: batch.x });
  assert.ok(net.variables.every((variable) => variable.read().data().every(Number.isFinite)));
  assertSameOnAll(group, net.variables);
}

async function checkpoints(group, folder) {
  const own = `${folder}/rank-${group.rank}`;
  const weight = new tf.Variable(group.rank + 1);
  const saved = new Checkpoints(own, { weight }, { group });
  assert.equal(await saved.restore(), 0);
  await saved.save(3);
  assert.equal(existsSync(own), group.rank === 0);
  assert.ok(readdirSync(`${folder}/rank-0`).includes('ckpt-3.index'), 'it is there when any rank goes on');
  weight.assign(9);
  assert.deepEqual([await saved.restore(), weight.read().toJS()], [3, 1]);

  const misfit = new Checkpoints(own, { weight: new tf.Variable([1, 2]) }, { group });
  await assert.rejects(misfit.restore(), { code: 'FAILED_PRECONDITION', message: /from another model/ });
  writeFileSync(`${folder}/file`, '');
  await assert.rejects(new Checkpoints(`${folder}/file/in`, { weight }, { group }).save(1), { name: 'StatusError' });
  if (group.size > 1)
    await assert.rejects(saved.save(group.rank), { message: /rank 0 has step 0, but rank 1 has step 1/ });
}

/** A cluster that meets an int64 beyond 32 bits starts again, here on one rank only and on both sides of the exchange. */
function restartedClusters(group) {
  const weight = new tf.Variable([0, 0]);
  const sgd = new SGD([weight], { learningRate: 1, group });
  const step = tf.trace({ x: { dtype: 'float32', shape: [2] }, n: { dtype: 'int64', shape: [] } }, ({ x, n }) => {
    const one = (value) => ops.cast(ops.greater(ops.addV2(n, value), 0n), { dstT: 'float32' });
    const loss = sgd.minimize(() => ops.sum(ops.mul(ops.mul(weight, x), one(1n)), 0));
    return { loss: ops.mul(loss, one(ops.cast(ops.abs(loss), { dstT: 'int64' }))) };
  });
  for (const n of [1n, group.rank ? 1n : 2n ** 40n, 1n]) step({ x: [1, 2], n });
  assertValues(weight, [-3, -6]);
  assert.equal(sgd.iterations.read().toJS(), 3n);
}

function compiledAroundOneExchange(group) {
  const net = layers.sequential([3], [layers.dense(4), layers.batchNorm(), layers.dense(2)]);
  const adam = new Adam(trainable(net), { group });
  const step = tf.trace(SPECS, ({ x, y }) => ({
    loss: adam.minimize(() => losses.meanSquaredError(y, net(x, { training: true }))),
  }));
  const steps = [];
  step(examples(4), { observe: (one) => steps.push(one) });
  assert.deepEqual(plainOps(steps), ['MpiExchange']);
  const at = steps.findIndex(({ kind }) => kind === 'MpiExchange');
  for (const side of [steps.slice(0, at), steps.slice(at)]) assert.ok(side.some(({ compiled }) => compiled));
}

async function leaving(group) {
  const second = await joinMpi();
  second.close();
  assertFails(() => second.allReduce(1), 'CANCELLED', /the group is closed/);
  assert.equal(group.allReduce(1).toJS(), group.size);
  group.close();
  const again = await joinMpi();
  assert.equal(again.allReduce(1).toJS(), group.size);
  if (again.rank === again.size - 1) return again[Symbol.dispose]();
  for (let i = 0; i < 2; i++) assertFails(() => again.allReduce(1), 'ABORTED', /rank \d has closed its group/);
}

/** Runs them all, in a folder that the ranks share. */
export async function runScenarios(folder) {
  const group = await joinMpi();
  const together = [reductions, broadcasts, shares, sameAsOneProcess, sparseAndMissingGradients, stateOfLayers];
  const all = [
    ...together,
    ...(group.size > 1 ? [disagreements, compiledAroundOneExchange] : []),
    restartedClusters,
    checkpoints,
    leaving,
  ];
  for (const scenario of all) await scenario(group, folder);
  return `rank ${group.rank} of ${group.size} passed`;
}
