// Checks gradients against finite differences, in float64, in each way that a function can be differentiated.
import assert from 'node:assert/strict';
import * as tf from '../../dist/index.js';
import { tracedPartsOf } from '../../dist/model/trace.js';

const STEP = 1e-5;

export const randomTensor = (random, shape) =>
  tf.tensor(
    Float64Array.from({ length: shape.reduce((a, b) => a * b, 1) }, () => random.float(-1, 1)),
    { shape },
  );

export function assertClose(found, expected, tolerance, what = '') {
  assert.equal(found.length, expected.length, what);
  expected.forEach((want, i) =>
    assert.ok(
      Math.abs(found[i] - want) <= tolerance * (1 + Math.abs(want)),
      `${what}: [${found}] is not [${expected}]`,
    ),
  );
}

const byPosition = (items) => Object.fromEntries(items.map((item, i) => [`t${i}`, item]));
const traceOf = (specs, compute) =>
  tf.trace(byPosition(specs), (named) => byPosition(compute(...Object.values(named))));

/** A function for an attr. It takes tensors of these dtypes and of any shape. */
export const functionOf = (dtypes, compute) =>
  tracedPartsOf(
    traceOf(
      dtypes.map((dtype) => ({ dtype, shape: null })),
      compute,
    ),
  ).definition;

/** The same function as a traced signature, for any sizes. */
const traced = (compute, examples) => {
  const signature = traceOf(
    examples.map(({ dtype, shape }) => ({ dtype, shape: shape.map(() => -1) })),
    compute,
  );
  return (...args) => Object.values(signature(byPosition(args)));
};

const total = (tensors) => tf.ops.addN(tensors.map((x) => tf.ops.sum(tf.ops.sin(tf.ops.reshape(x, [-1])), 0)));

/** The gradient of a scalar that depends on every element of every result. */
const differentiated =
  (compute) =>
  (...args) => {
    const tape = new tf.GradientTape();
    tape.watch(args);
    return tape.gradient(
      tape.record(() => total(compute(...args))),
      args,
      { unconnected: 'zeros' },
    );
  };

function finiteDifferences(compute, args) {
  const at = (i, j, step) => {
    const moved = args[i].data();
    moved[j] += step;
    return total(compute(...args.with(i, tf.tensor(moved, { shape: args[i].shape })))).toJS();
  };
  return args.map((arg, i) => Array.from(arg.data(), (_, j) => (at(i, j, STEP) - at(i, j, -STEP)) / (2 * STEP)));
}

/** `compute` takes float64 tensors, and gives an array of them. */
export function checkGradients(compute, args) {
  const first = differentiated(compute);
  const [once, twice] = [compute, traced(first, args)].map((f) => finiteDifferences(f, args));
  const signature = traced(compute, args);
  const ways = {
    'on a tape': [first, once],
    'in a trace': [traced(first, args), once],
    'through a signature': [differentiated(signature), once],
    'through a signature in a trace': [traced(differentiated(signature), args), once],
    'twice on tapes': [differentiated(first), twice],
    'twice in a trace': [traced(differentiated(first), args), twice],
    'twice through a signature': [differentiated(differentiated(signature)), twice],
    'through a traced gradient': [differentiated(traced(first, args)), twice],
  };
  assert.ok(once.flat().some((value) => value !== 0));
  for (const [way, [gradients, expected]] of Object.entries(ways))
    gradients(...args).forEach((found, i) => assertClose(found.data(), expected[i], 1e-6, `input ${i}, ${way}`));
}
