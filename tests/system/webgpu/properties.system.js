// The shaders against the plain kernels, on the cases that the other back ends get.
import assert from 'node:assert/strict';
import { assertSameTensor } from '../../support/fast-path.js';
import { checkSketchesOnGpu } from '../../support/gpu-properties.js';
import { loadGpu } from './adapter.js';

await loadGpu();
checkSketchesOnGpu(({ results, onHost }, expected, label, { allowPlain, tolerance }) => {
  const strays = onHost.filter((op) => !op.startsWith('UnsortedSegment'));
  if (!allowPlain && expected.every(({ dtype }) => dtype !== 'int64')) assert.deepEqual(strays, [], label);
  expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, `output ${i} of ${label}`, tolerance));
});
await import('../../compiler/kernels.test.js');
await import('../../compiler/random-graphs.test.js');
