// The shaders against the plain kernels, on the cases that the other back ends get.
import assert from 'node:assert/strict';
import { assertSameTensor } from '../../support/fast-path.js';
import { checkSketchesOnGpu } from '../../support/gpu-properties.js';
import { loadGpu } from './adapter.js';

await loadGpu();
checkSketchesOnGpu(({ results, onHost }, expected, label, { allowPlain, tolerance }) => {
  // Scatters have no shader, and a node's own random stream stays on the host.
  const hostOps = label.match(/UnsortedSegment\w+|ScatterNd|\bRandom\w+/g) ?? [];
  if (!allowPlain && expected.every(({ dtype }) => dtype !== 'int64')) assert.deepEqual(onHost, hostOps, label);
  expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, `output ${i} of ${label}`, tolerance));
});
await import('../../compiler/kernels.test.js');
for (const family of ['images', 'fourier', 'halves', 'random-numbers'])
  await import(`../../compiler/${family}.test.js`);
await import('../../compiler/random-graphs.test.js');
