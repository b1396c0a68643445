// One topic alone: node --test --test-name-pattern=TOPIC tests/session/recorded.test.js
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { readRecords, replay } from '../support/scenarios.js';

const folder = new URL('../fixtures/sessions/', import.meta.url);

for (const file of readdirSync(folder)) {
  for (const scenario of readRecords(new URL(file, folder))) {
    test(`${file.split('.')[0]}: ${scenario.id}`, async () => {
      await replay(scenario, 'run');
      await replay(scenario, 'runAsync');
    });
  }
}
