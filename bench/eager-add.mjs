// The cost of one eager `add` of two scalars, here and in Python's TensorFlow. It fails unless ours is under a fifth.
//   TF_PYTHON=/path/to/python node bench/eager-add.mjs
import * as tf from 'millrace';
import { fail, NEEDS_TENSORFLOW, PYTHON, resultOf } from './support/processes.mjs';
import { median } from './support/timing.mjs';

const ROUNDS = 15;
const CALLS = 20_000;
const GOAL = 1 / 5;

const PEER = `
import json, statistics, timeit, tensorflow as tf
a, b = tf.constant(1.0), tf.constant(2.0)
calls = {"tf.add": lambda: tf.add(a, b), "tf.raw_ops.AddV2": lambda: tf.raw_ops.AddV2(x=a, y=b), "a + b": lambda: a + b}
median = lambda call: statistics.median(timeit.repeat(call, number=${CALLS / 4}, repeat=${ROUNDS})) / ${CALLS / 4}
print(json.dumps({name: 1e6 * median(call) for name, call in calls.items()}))
`;

function medianMicroseconds(call) {
  const rounds = Array.from({ length: ROUNDS }, () => {
    let sum;
    const start = performance.now();
    for (let i = 0; i < CALLS; i++) sum = call();
    const elapsed = performance.now() - start;
    if (sum.toJS() !== 3) throw new Error(`1 + 2 gave ${sum}`);
    return (1000 * elapsed) / CALLS;
  });
  return median(rounds);
}

const [a, b] = [tf.tensor(1), tf.tensor(2)];
const ours = {
  'tf.ops.add(a, b)': medianMicroseconds(() => tf.ops.add(a, b)),
  "tf.executeOp('AddV2', [a, b])": medianMicroseconds(() => tf.executeOp('AddV2', [a, b])[0]),
  'tf.ops.add(a, 2)': medianMicroseconds(() => tf.ops.add(a, 2)),
};
const theirs = await resultOf(PYTHON, ['-c', PEER]).catch((error) => fail(`${error.message}\n${NEEDS_TENSORFLOW}`));

for (const [runtime, times] of Object.entries({ Millrace: ours, TensorFlow: theirs })) {
  for (const [call, time] of Object.entries(times)) {
    console.log(`${runtime.padEnd(12)}${call.padEnd(32)}${time.toFixed(2).padStart(7)} µs`);
  }
}
const ratio = ours['tf.ops.add(a, b)'] / Math.min(...Object.values(theirs));
console.log(`tf.ops.add costs ${ratio.toFixed(3)} of TensorFlow's fastest spelling; the goal is under ${GOAL}.`);
process.exitCode = ratio < GOAL ? 0 : 1;
