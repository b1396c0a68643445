import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { inFreshProcess, status } from '../support/eager.js';

/** A function of one argument. `build` gets it, and a way to add an op. */
function define(name, dtype, build) {
  const graph = new tf.Graph();
  const add = (...args) => graph.addOperation(...args).outputs[0];
  const x = add('Placeholder', [], { dtype });
  return graph.toFunction(name, { inputs: [x], outputs: [build(x, add)] });
}

const times = (name, factor) => define(name, 'float32', (x, add) => add('Mul', [x, factor]));
const call = (f, x) => tf.ops.partitionedCall([x], { f, tout: ['float32'] })[0].toJS();

test('If, Case and While take functions as attrs', () => {
  const [twice, thrice] = [times('twice', 2), times('thrice', 3)];
  const isSmall = define('isSmall', 'float32', (x, add) => add('Less', [x, 100]));
  const choose = (flag) =>
    tf.executeOp('If', [flag, 5], { then_branch: twice, else_branch: thrice, Tout: ['float32'] })[0];
  assert.deepEqual([choose(true).toJS(), choose(false).toJS()], [10, 15]);
  assert.equal(tf.ops.case(1, [5], { branches: [twice, thrice], tout: ['float32'] })[0].toJS(), 15);
  assert.equal(tf.ops.while([1], { cond: isSmall, body: twice })[0].toJS(), 128);
});

test('a function is known by its object, not by its name', () => {
  const [first, second] = [times('f', 2), times('f', 3)];
  assert.deepEqual([call(first, 1), call(second, 1), call(first, 2)], [2, 3, 4]);
  const both = { thenBranch: first, elseBranch: second, tout: ['float32'] };
  assert.throws(() => tf.ops.if(true, [1], both), status('INVALID_ARGUMENT', /different function named 'f'/));
  assert.throws(() => call('f', 1), status('NOT_FOUND', /'f'/));
  assert.throws(() => call(first, 1n), status('INVALID_ARGUMENT', /takes \(float32\)/));
});

test('a function sees each new value of a variable', () => {
  const f = define('square', 'resource', (handle, add) =>
    add('Square', [add('ReadVariableOp', [handle], { dtype: 'float32' })]),
  );
  const v = new tf.Variable(tf.fill([1024], 2));
  const run = () => tf.ops.statefulPartitionedCall([v.handle], { f, tout: ['float32'] })[0].data()[1023];
  assert.deepEqual([run(), run()], [4, 4]);
  v.assign(tf.fill([1024], 3));
  assert.equal(run(), 9);
});

test('file ops reach the disk', (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-eager-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'note.txt');
  assert.throws(() => tf.ops.readFile(path), status('NOT_FOUND', /note.txt/));
  tf.ops.writeFile(path, 'hello');
  assert.deepEqual([readFileSync(path, 'utf8'), tf.ops.readFile(path).toJS()], ['hello', 'hello']);
});

test('a seeded random op goes on from its last call', () => {
  const draw = (attrs) => tf.ops.randomUniform([2], { dtype: 'float32', ...attrs }).toJS();
  const draws = [draw({ seed: 1, seed2: 2 }), draw({ seed: 1, seed2: 2 }), draw({ seed2: 2n, seed: 1n })];
  assert.equal(new Set(draws.flat()).size, 6);
});

test("configure's seed makes unseeded ops repeat from one process to the next", () => {
  const drawWith = (seed) =>
    inFreshProcess(`
      tf.configure({ seed: ${seed} });
      console.log(JSON.stringify([0, 1].map(() => tf.ops.randomUniform([], { dtype: 'float64' }))));`);
  const [first, again, other] = [7, 7, 8].map(drawWith);
  assert.deepEqual(again, first);
  assert.equal(new Set([...first, ...other]).size, 4);
});
