// The shaders against the plain kernels, on the cases that the other back ends get.
import assert from 'node:assert/strict';
import { assertSameTensor } from '../../support/fast-path.js';
import { checkSketchesOnGpu } from '../../support/gpu-properties.js';
import { loadGpu } from './adapter.js';

const NEEDING_THE_HOST =
  /\b(UnsortedSegment|ScatterNd|TensorScatter|Random|CropAndResize|ImageProjective|FakeQuant|QuantizeAndDequantize|SparseTensorDense)\w*/g;

await loadGpu();
checkSketchesOnGpu(({ results, onHost }, expected, label, { allowPlain, tolerance }) => {
  const hostOps = new Set(label.match(NEEDING_THE_HOST));
  if (!allowPlain && expected.every(({ dtype }) => dtype !== 'int64'))
    assert.deepEqual(new Set(onHost.join().match(/\b[A-Z]\w+/g)), hostOps, label);
  expected.forEach((tensor, i) => assertSameTensor(results[i], tensor, `output ${i} of ${label}`, tolerance));
});
await import('../../compiler/kernels.test.js');
for (const family of ['images', 'fourier', 'halves', 'random-numbers'])
  await import(`../../compiler/${family}.test.js`);
await import('../../compiler/random-graphs.test.js');
