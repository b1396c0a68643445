import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { assertClose } from '../support/differentiation.js';
import { assertFails } from '../support/status.js';

const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
const answers = JSON.parse(readFileSync(fixture('gradients/answers.json'), 'utf8'));
const model = await tf.loadSavedModel(fixture('gradients/model'));
const [w, table, calls] = ['w', 'table', 'calls'].map((name) => model.variables.find((v) => v.name === name));
const input = tf.tensor(answers.x);

function gradientsOf(call, x, variables = [w, table]) {
  const tape = new tf.GradientTape();
  tape.watch(x);
  return tape.gradient(
    tape.record(() => call(x)),
    [x, ...variables],
    { unconnected: 'zeros' },
  );
}

for (const [name, expected] of Object.entries(answers.gradients)) {
  test(`${name} has TensorFlow's gradients, however it is called`, () => {
    const signature = model.signatures[name];
    const wrapped = tf.trace(signature.inputs, (given) => signature(given));
    const traced = tf.trace(signature.inputs, ({ x }) => ({ ...gradientsOf((t) => signature({ x: t }).y, x) }));
    const ways = [(x) => signature({ x }).y, (x) => model.functions[name](x).y, (x) => wrapped({ x }).y];
    for (const found of [...ways.map((call) => gradientsOf(call, input)), Object.values(traced({ x: input }))])
      found.forEach((gradient, i) => assertClose(gradient.data(), expected[i], 1e-5, `source ${i}`));
  });
}

test("a signature's effects happen once under a tape, and its gradient uses the weights that it ran with", () => {
  const [before, weights] = [calls.read().toJS(), table.read()];
  const tape = new tf.GradientTape();
  tape.watch(input);
  const { y } = tape.record(() => model.signatures.branches({ x: input }));
  table.assign(tf.zerosLike(weights));
  const [gradient] = tape.gradient(y, input);
  table.assign(weights);
  assert.deepEqual([gradient.toJS(), calls.read().toJS()], [[8, 10, 12], before + 1]);
});

test('a custom gradient that was not saved is an error, where a gradient reaches it', async () => {
  const serve = (await tf.loadSavedModel(fixture('gradients/unsaved'))).signatures.serving_default;
  assertClose(
    gradientsOf((x) => serve({ x }).z, input, [])[0].data(),
    answers.x.map((x) => 2 * x),
    1e-6,
  );
  assertFails(() => gradientsOf((x) => serve({ x }).y, input, []), 'NOT_FOUND', /IdentityN.*not saved/);
});

test('a closed model is CANCELLED under a tape too', async () => {
  const other = await tf.loadSavedModel(fixture('gradients/model'));
  const call = (x) => other.signatures.custom({ x }).y;
  gradientsOf(call, input, []);
  other.close();
  assertFails(() => gradientsOf(call, input, []), 'CANCELLED');
});
