import assert from 'node:assert/strict';
import { test } from 'node:test';
import { formatSpec, range } from '../../dist/core/shape.js';
import { tensorDifference } from '../support/compare.js';
import { finiteDifference, isInexact, KNOWLEDGE, pullBack, pullBackTraced, randomLike } from '../support/gradients.js';
import { seededRandom } from '../support/random.js';
import { SMOOTH_CALLS } from '../support/smooth-calls.js';

const varyingIn = (inputs, constant) =>
  range(inputs.length).filter((i) => isInexact(inputs[i]) && !constant.includes(i));

function assertAll(calls, check) {
  const complaints = calls.flatMap((call, i) => {
    let complaint;
    try {
      complaint = check(call, seededRandom(i));
    } catch (error) {
      complaint = error.message;
    }
    return complaint
      ? [`${call.op}(${call.inputs.map(formatSpec).join(', ')}) ${JSON.stringify(call.attrs)}: ${complaint}`]
      : [];
  });
  assert.ok(calls.length && !complaints.length, complaints.join('\n'));
}

test('gradients agree with finite differences', () => {
  assertAll(SMOOTH_CALLS, ({ f, inputs, constant }, random) =>
    finiteDifference(random, f, inputs, varyingIn(inputs, constant)),
  );
});

test('gradients of gradients agree with finite differences', () => {
  assertAll(
    SMOOTH_CALLS.filter(({ once }) => !once),
    ({ f, inputs, constant }, random) => {
      const args = [...inputs, ...f(inputs).map((y) => randomLike(random, y) ?? y)];
      const gradients = (xs) => {
        const upstream = xs.slice(inputs.length).map((dy) => (isInexact(dy) ? dy : null));
        return pullBack(f, xs.slice(0, inputs.length), upstream).filter(
          (gradient, i) => gradient && !constant.includes(i),
        );
      };
      return finiteDifference(random, gradients, args, varyingIn(args, constant));
    },
  );
});

test('a gradient is the same however little is known when it is built', () => {
  assertAll(SMOOTH_CALLS, ({ op, f, inputs }, random) => {
    const upstream = f(inputs).map((y) => randomLike(random, y));
    const expected = pullBack(f, inputs, upstream);
    const needsSides = ['Qr', 'Svd', 'MatrixSolveLs'].includes(op);
    const [what, know] = needsSides ? Object.entries(KNOWLEDGE)[0] : random.pick(Object.entries(KNOWLEDGE));
    const found = pullBackTraced(f, inputs, upstream, know);
    const difference = expected.map((gradient, i) => gradient && tensorDifference(found[i], gradient)).find(Boolean);
    return difference && `with ${what}: ${difference}`;
  });
});
