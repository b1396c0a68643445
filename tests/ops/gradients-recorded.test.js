// Replays what scripts/fixtures/record_gradients.py writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { executeOp } from '../../dist/index.js';
import { tensorDifference } from '../support/compare.js';
import { KNOWLEDGE, pullBack, pullBackTraced } from '../support/gradients.js';
import { decodeTensor, describeCase, readCases } from '../support/op-cases.js';

const cases = readCases(new URL('../fixtures/gradients.jsonl.gz', import.meta.url));
const decodeAll = (records) => records.map((record) => record && decodeTensor(record));

function difference({ op, inputs, attrs, upstream, gradients }, differentiate) {
  let found;
  try {
    found = differentiate((xs) => executeOp(op, xs, attrs), inputs, decodeAll(upstream));
  } catch (error) {
    return error.message;
  }
  for (const [i, expected] of decodeAll(gradients).entries()) {
    const complaint = expected && (found[i] ? tensorDifference(found[i], expected) : 'there is no gradient');
    if (complaint) return `input ${i}: ${complaint}`;
  }
  return null;
}

function assertAllMatch(chosen, differentiate) {
  assert.ok(chosen.length > 100);
  const complaints = chosen.flatMap((opCase) => {
    const complaint = difference(opCase, differentiate);
    return complaint ? [`${describeCase(opCase)}: ${complaint}`] : [];
  });
  assert.ok(!complaints.length, complaints.join('\n'));
}

test("gradients equal TensorFlow's", () => assertAllMatch(cases, pullBack));

// The cases take turns, which keeps this quick.
for (const [turn, [what, know]] of Object.entries(KNOWLEDGE).entries()) {
  test(`gradients that are built with ${what} equal TensorFlow's`, () => {
    // Which formula least squares takes depends on the sides of the matrix.
    const chosen = cases.filter(({ op }, i) => turn === (op === 'MatrixSolveLs' ? 0 : i % 4));
    assertAllMatch(chosen, (f, inputs, upstream) => pullBackTraced(f, inputs, upstream, know));
  });
}
