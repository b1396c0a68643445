import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { checkGradients, functionOf, randomTensor } from '../support/differentiation.js';
import { seededRandom } from '../support/random.js';

const { ops, executeOp } = tf;
const [F, I, V] = ['float64', 'int32', 'variant'];
const random = seededRandom(5);
const argsOf = (...shapes) => shapes.map((shape) => randomTensor(random, shape));
const ANY = tf.tensor(-1, { dtype: I });
const int = (value) => tf.tensor(value, { dtype: I });
const sum = (x) => ops.sum(ops.reshape(x, [-1]), 0);

const STEPS = [
  (a) => ops.tanh(a),
  (a) => ops.softmax(a),
  (a) => ops.transpose(a, [1, 0]),
  (a) => ops.gatherV2(a, [1, 1], 0),
  (a) => ops.identity(a),
  (a, b) => ops.mul(a, b),
  (a, b) => ops.matMul(a, b, { transposeB: true }),
  (a, b) => ops.sub(a, ops.mean(b, 0)),
  (a, b) => ops.realDiv(a, ops.addV2(ops.square(b), 1)),
  (a, b) => ops.split(1, ops.concatV2([a, b], 1), { numSplit: 2 })[1],
];

test('composed graphs', () => {
  for (let round = 0; round < 3; round++) {
    const plan = Array.from({ length: 4 }, (_, i) => [random.pick(STEPS), random.int(i, i + 1), random.int(0, i + 1)]);
    const compute = (...values) => {
      for (const [step, a, b] of plan) values.push(step(values[a], values[b]));
      return values.slice(2);
    };
    checkGradients(compute, argsOf([2, 2], [2, 2]));
  }
});

const cond = (predicate, args, then_branch, else_branch, Tout = [F]) =>
  executeOp('If', [predicate, ...args], { then_branch, else_branch, Tout });
const product = functionOf([F, F], (a, b) => [ops.tanh(ops.mul(a, b))]);
const firstOnly = functionOf([F, F], (a) => [ops.exp(ops.sin(a))]);
const second = functionOf([F, F], (_, b) => [b]);

test('a call, which may be given one tensor twice', () => {
  checkGradients((a) => executeOp('PartitionedCall', [a, a], { f: product, Tout: [F] }), argsOf([2]));
});

test('both branches of an If', () => {
  const args = argsOf([2], [2]);
  for (const compare of [ops.less, ops.greater])
    checkGradients((a, b) => cond(compare(sum(a), sum(b)), [a, b], product, firstOnly), args);
});

test('a branch of a Case, and its default', () => {
  for (const index of [1, 7]) {
    const choose = (a) => ops.addV2(ops.cast(ops.greater(sum(a), 100), { DstT: I }), index);
    const branches = [product, second, firstOnly];
    checkGradients((a, b) => executeOp('Case', [choose(a), a, b], { branches, Tout: [F] }), argsOf([2], [2]));
  }
});

/** Runs `body` on `values`, with a counter before them. */
function repeat(times, values, body) {
  const dtypes = [I, ...values.map(({ dtype }) => dtype)];
  return executeOp('While', [int(0), ...values], {
    cond: functionOf(dtypes, (i) => [ops.less(i, times)]),
    body: functionOf(dtypes, (i, ...rest) => [ops.addV2(i, 1), ...body(i, ...rest)]),
  }).slice(1);
}

test('a loop with an invariant, for none and several iterations', () => {
  for (const times of [0, 3])
    checkGradients((h, w) => repeat(times, [h, w], (_, a, b) => [ops.tanh(ops.mul(a, b)), b]), argsOf([2], []));
});

test('a loop that hands a value on from place to place, and overwrites another', () => {
  const body = (_, a, b) => [ops.sin(b), ops.mul(a, a), ops.onesLike(a)];
  checkGradients((x, y) => repeat(3, [x, tf.zeros([2], { dtype: F }), y], body).slice(1), argsOf([2], [2]));
});

test('a loop whose value grows', () => {
  checkGradients((x) => repeat(2, [x], (_, a) => [ops.concatV2([a, ops.sin(a)], 0)]), argsOf([2]));
});

test('a loop in a loop, and a branch in a loop', () => {
  const inner = (_, a, b) => [cond(ops.less(sum(a), 0.1), [a, b], product, firstOnly)[0], b];
  checkGradients((h, w) => repeat(2, [h, w], (_, a, b) => repeat(2, [ops.sub(a, b), b], inner)), argsOf([1], [1]));
});

test('a For loop', () => {
  const body = functionOf([I, F], (i, a) => [ops.sin(ops.mul(a, ops.cast(i, { DstT: F })))]);
  checkGradients((x) => executeOp('For', [5, 0, -2, x], { body }), argsOf([2]));
});

const list = (rows) => ops.tensorListFromTensor(rows, ANY);
const stack = (handle) => ops.tensorListStack(handle, ANY, { elementDtype: F });
const item = (handle, i) => ops.tensorListGetItem(handle, i, ANY, { elementDtype: F });

test('a recurrence that reads one list and fills another', () => {
  const step = (i, h, inputs, outputs) => {
    const next = ops.tanh(ops.addV2(ops.mul(h, h), item(inputs, i)));
    return [next, inputs, ops.tensorListSetItem(outputs, i, next)];
  };
  checkGradients(
    (h, xs) => {
      const [last, , outputs] = repeat(3, [h, list(xs), ops.tensorListReserve(ANY, 3, { elementDtype: F })], step);
      return [last, stack(outputs)];
    },
    argsOf([2], [3, 2]),
  );
});

const LIST_OPS = {
  'set, and grow': (a, b) => [
    stack(
      ops.tensorListSetItem(ops.tensorListSetItem(list(a), 0, item(list(b), 1)), 3, item(list(b), 1), {
        resizeIfIndexOutOfBounds: true,
      }),
    ),
  ],
  'push and pop': (a, b) => {
    const { outputHandle, tensor } = ops.tensorListPopBack(list(a), ANY, { elementDtype: F });
    return [stack(ops.tensorListPushBack(outputHandle, ops.mul(tensor, item(list(b), 0))))];
  },
  'gather with repeats': (a) => [ops.tensorListGather(list(a), [1, 0, 1], ANY, { elementDtype: F })],
  'scatter with repeats': (a, b) => [
    stack(ops.tensorListScatterV2(a, [2, 2], ANY, 3)),
    stack(ops.tensorListScatterIntoExistingList(list(a), b, [1, 3])),
  ],
  resize: (a) => [1, 3].map((length) => stack(ops.tensorListResize(list(a), length))),
  'split and concat': (a, b) => [
    item(ops.tensorListSplit(a, ANY, [1, 1]), 1),
    ops.tensorListConcatV2(list(b), ANY, [], { elementDtype: F }).tensor,
  ],
  optionals: (a, b) => {
    const optional = ops.optionalFromValue([a, int(1), b]);
    return [ops.optionalGetValue(optional, { outputTypes: [F, I, F], outputShapes: [null, null, null] })[2]];
  },
  'a list that leaves a branch': (a, b) => {
    const branch = functionOf([F], (x) => [list(ops.square(x))]);
    return [item(cond(ops.less(sum(b), 100), [a], branch, branch, [V])[0], 0)];
  },
};

for (const [name, compute] of Object.entries(LIST_OPS))
  test(`variants: ${name}`, () => checkGradients(compute, argsOf([2, 2], [2, 2])));

test('SymbolicGradient, of a function and of an op', () => {
  const gradient = (f) => (a, b, dy) => executeOp('SymbolicGradient', [a, b, dy], { f, Tout: [F, F] });
  for (const f of [firstOnly, { name: 'Mul', attrs: {} }]) checkGradients(gradient(f), argsOf([2], [2], [2]));
});
