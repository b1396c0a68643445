// One family alone: node --test --test-name-pattern=FAMILY tests/ops/recorded.test.js
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { differencesIn, readCases } from '../support/op-cases.js';

const folder = new URL('../fixtures/ops/', import.meta.url);

for (const file of readdirSync(folder)) {
  test(`${file.split('.')[0]} ops give TensorFlow's values, errors and shapes`, () => {
    const cases = readCases(new URL(file, folder));
    assert.ok(cases.length);
    const differences = differencesIn(cases);
    const report = [`${differences.length} of ${cases.length} cases differ`, ...differences.slice(0, 40)];
    assert.ok(!differences.length, report.join('\n'));
  });
}
