import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Mesh } from '../../dist/distribute.js';
import * as tf from '../../dist/index.js';
import { assertRecorded, status } from '../support/eager.js';
import { seededRandom } from '../support/random.js';

tf.configure({ cpuDevices: 4 });

const cpus = tf.listDevices();
const line = new Mesh({ batch: 2 }, cpus.slice(0, 2));
const grid = new Mesh({ x: 2, y: 2 }, cpus);
const [rows, columns, whole] = [
  ['batch', null],
  [null, 'batch'],
  [null, null],
].map((axes) => line.layout(axes));
const square = tf.tensor([...Array(16).keys()], { shape: [4, 4] });
const laidOut = (layout) => line.relayout(square, layout);

function assertPieces(name, make, mesh = line) {
  assertRecorded(`layout ${name}`, () => {
    const tensor = make();
    return { shape: tensor.shape, pieces: mesh.unpack(tensor).map((piece) => piece.toJS()) };
  });
}

test('the shape stays global, and each device holds its piece', () => {
  assertPieces('ones', () => tf.ones([4, 3], { layout: rows }));
  assertPieces('zeros', () => tf.zeros([2, 4], { layout: columns }));
  assertPieces('fill', () => tf.fill([2, 2], 7, { layout: whole }));
  assertPieces('grid', () => grid.relayout(square, grid.layout(['y', 'x'])), grid);
  assert.deepEqual(
    line.unpack(laidOut(rows)).map((piece) => piece.device),
    line.devices,
  );
});

test('the Like forms inherit or override the layout', () => {
  assertPieces('like inherits', () => tf.zerosLike(tf.ones([4, 2], { layout: rows })));
  assertPieces('like overrides', () => tf.onesLike(tf.zeros([4, 2], { layout: rows }), { layout: columns }));
  assertPieces('like an ordinary matrix', () => tf.onesLike(square, { layout: rows }));
  assertPieces('like an ordinary scalar', () => tf.onesLike(tf.tensor(1), { layout: line.layout([]) }));
  assertPieces('zeros', () => tf.zerosLike(square.toJS().slice(2), { layout: columns }));
});

test('layouts that do not fit are refused', () => {
  assertPieces('uneven', () => tf.ones([3, 3], { layout: rows }));
  assertPieces('wrong rank', () => tf.ones([4], { layout: rows }));
  assertRecorded('layout unknown dimension', () => line.layout(['model', null]));
  assertRecorded('layout repeated dimension', () => line.layout(['batch', 'batch']));
  assert.throws(() => line.layout('batch'), status('INVALID_ARGUMENT'));
  assert.throws(() => grid.relayout(square, rows), status('INVALID_ARGUMENT', /of this mesh/));
  assert.throws(() => grid.unpack(laidOut(rows)), status('INVALID_ARGUMENT', /not on this mesh/));
});

test('a mesh has one distinct device for each position', () => {
  const meshes = [[{ x: 3 }, cpus], [{ x: 2 }, ['/cpu:0', '/cpu:0']], [{ x: 0 }, cpus], [{}, cpus], [null, cpus], [{ x: 1 }, ['/gpu:0']]]; // prettier-ignore
  for (const args of meshes) assert.throws(() => new Mesh(...args), status('INVALID_ARGUMENT'));
});

test('only a value that is not split can be read', async () => {
  assertRecorded('layout read sharded', () => laidOut(rows).toJS());
  assertRecorded('layout read replicated', () => tf.ones([1, 2], { layout: whole }).toJS());
  await assert.rejects(laidOut(rows).toHost(), status('UNIMPLEMENTED', /unpack or relayout/));
  assert.deepEqual((await line.relayout(laidOut(columns), whole).toHost()).toJS(), square.toJS());
  assert.match(
    String(tf.ones([2], { layout: line.layout(['batch']) })),
    /{"CPU:0": \[1\], "CPU:1": \[1\]}, shape=\[2\]/,
  );
});

test("ops give TensorFlow's pieces", () => {
  assertPieces('add', () => tf.ops.addV2(laidOut(rows), laidOut(whole)));
  assertPieces('add a scalar', () => tf.ops.addV2(laidOut(rows), tf.tensor(1)));
  assertPieces('add an ordinary matrix', () => tf.ops.addV2(laidOut(rows), square));
  assertPieces('sum across', () => tf.ops.sum(laidOut(rows), 0));
  assertPieces('sum along', () => tf.ops.sum(laidOut(rows), 1));
  assertPieces('mean', () => tf.ops.mean(laidOut(rows), [0, 1]));
  assertPieces('matmul rows', () => tf.ops.matMul(laidOut(rows), laidOut(whole)));
  assertPieces('matmul inner', () => tf.ops.matMul(laidOut(columns), laidOut(rows)));
  assert.deepEqual(line.layoutOf(tf.ops.softmax(laidOut(rows))).axes, ['batch', null]);
});

test('shapes are checked globally, even where the pieces would fit', () => {
  const split = (size) => tf.ones([size], { layout: line.layout(['batch']) });
  assert.throws(() => tf.ops.add(split(4), split(2)), status('INVALID_ARGUMENT', /\[4\] and \[2\]/));
  assert.equal(tf.ops.equal(split(4), split(2), { incompatibleShapeError: false }).toJS(), false);
  assert.throws(() => tf.ops.matMul(split(2), split(2)), status('INVALID_ARGUMENT'));
});

test('two meshes do not mix, and a mesh holds no variables', () => {
  const other = grid.relayout(square, grid.layout([null, null]));
  assert.throws(() => tf.ops.add(laidOut(rows), other), status('INVALID_ARGUMENT', /different meshes/));
  assert.throws(() => new tf.Variable(laidOut(rows)), status('UNIMPLEMENTED', /variables/));
});

test('every op gives the global answer, in any layouts', () => {
  const random = seededRandom(1);
  const integers = (shape) =>
    tf.tensor(
      Array.from({ length: shape.reduce((a, b) => a * b, 1) }, () => random.int(-9, 9)),
      { shape },
    );
  const scatter = (tensor) => {
    const names = random.shuffled(['x', 'y', null, null]);
    return grid.relayout(tensor, grid.layout(tensor.shape.map((size, axis) => (size % 2 ? null : names[axis]))));
  };
  const [axis, flag] = [() => random.int(-3, 2), () => random.chance(0.5)];
  const calls = () => [
    ['Sub', [[2, 4, 6], random.pick([[6], [4, 1], [2, 1, 6], []])], []],
    ['Maximum', [[4, 1], [1, 6]], []],
    [random.pick(['Sum', 'Max', 'Mean']), [[2, 4, 6]], [random.pick([axis(), [0, 2], []])], { keep_dims: flag() }],
    ['ArgMax', [[2, 4, 6]], [axis()]],
    ['MatMul', [[4, 4], [4, 4]], [], { transpose_a: flag(), transpose_b: flag() }],
    ['BatchMatMulV2', [[2, 4, 4], random.pick([[4, 4], [1, 4, 4], [2, 4, 4]])], [], { adj_x: flag(), adj_y: flag() }],
    ['LogSoftmax', [[2, 4]], []],
    ['Cumsum', [[2, 4, 6]], [axis()]],
  ]; // prettier-ignore
  for (let round = 0; round < 40; round++) {
    for (const [op, shapes, constants, attrs] of calls()) {
      const inputs = shapes.map(integers);
      const [expected] = tf.executeOp(op, [...inputs, ...constants], attrs);
      const [actual] = tf.executeOp(op, [...inputs.map(scatter), ...constants], attrs);
      const gathered = grid.relayout(actual, grid.layout(actual.shape.map(() => null)));
      assert.deepEqual(gathered.toJS(), expected.toJS(), `${op} in round ${round}`);
    }
  }
});
