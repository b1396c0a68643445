import { describe, test } from 'node:test';
import { availableBackends } from '../../../dist/codegen/backends.js';
import { assertFlat } from '../../support/soak/index.js';

const cycles = Number(process.env.SOAK_CYCLES ?? 1000);

describe(`${cycles} cycles leave memory, descriptors, mappings and threads flat`, { concurrency: 2 }, () => {
  for (const backend of new Set([availableBackends()[0], 'wasm'])) {
    for (const ending of ['closed', 'dropped'])
      test(`${backend}, models ${ending}`, (t) => assertFlat(t, { backend, ending, warmUp: 100, cycles }));
  }
});
