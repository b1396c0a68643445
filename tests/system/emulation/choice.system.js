// Run under an emulator. EXPECTED_BACKENDS lists what its processor can run, best first.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { availableBackends, defaultBackend, openBackend } from '../../../dist/codegen/backends.js';

const expected = process.env.EXPECTED_BACKENDS.split(' ');

test(`the back ends are ${expected.join(', ')}`, () => {
  assert.deepEqual(availableBackends(), expected);
  assert.equal(defaultBackend().target.name, expected[0]);
});

test('any other is refused, with the reason', () => {
  for (const name of ['avx512', 'avx2', 'neon'].filter((name) => !expected.includes(name)))
    assert.throws(() => openBackend(name, 1), { code: 'UNAVAILABLE', message: /lacks its instructions|runs only on/ });
});
