// Integers and the rarer ops, many of which the GPU leaves to the host. Only the answers are looked at.
import { assertSameTensor } from '../../support/fast-path.js';
import { checkSketchesOnGpu } from '../../support/gpu-properties.js';
import { loadGpu } from './adapter.js';

await loadGpu();
checkSketchesOnGpu(({ results }, expected, label, { tolerance }) =>
  expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, `output ${i} of ${label}`, tolerance)),
);
for (const family of ['integers', 'rare-kernels']) await import(`../../compiler/${family}.test.js`);
