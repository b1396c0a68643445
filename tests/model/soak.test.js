// The short form of tests/system/soak. It is over before the heap and the resident set have settled.
import { test } from 'node:test';
import { availableBackends } from '../../dist/codegen/backends.js';
import { assertFlat } from '../support/soak/index.js';

const skip = process.platform !== 'linux' && 'it reads /proc';

for (const [backend, ending] of [
  [availableBackends()[0], 'closed'],
  ['wasm', 'dropped'],
]) {
  test(`${backend}: failed loads, aborted runs and models that are ${ending} leave nothing behind`, { skip }, (t) =>
    assertFlat(t, { backend, ending, warmUp: 1, cycles: 14, ignored: ['heap', 'rss'] }),
  );
}
