import { test } from 'node:test';
import { loadTarget, targetNames } from './targets.js';

for (const name of targetNames()) {
  test(`a short fuzz run of ${name} finds nothing`, async () => {
    const { runCase, quickCases } = await loadTarget(name);
    for (let seed = 0; seed < quickCases; seed++) {
      try {
        await runCase(seed);
      } catch (cause) {
        throw new Error(`a finding; replay it with: npm run fuzz -- --replay ${name}:${seed}`, { cause });
      }
    }
  });
}
