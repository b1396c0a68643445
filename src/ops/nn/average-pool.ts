// Padding does not count toward an average.
import { allocateArray } from '../../core/meter.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';
import { expectShape, sizesIn } from './operands.js';
import { pooledShape, Pooling } from './pooling.js';

implementShapeChecked(['AvgPool', 'AvgPool3D'], {
  shape: ({ attrs, inputs: [input] }) => [pooledShape(attrs, input.shape)],
  kernel({ attrs, environment }, [input]) {
    const pooling = new Pooling(attrs, input.shape, environment);
    const { walk, channels } = pooling;
    const result = pooling.allocate(input.dtype, 'output');
    const x = floatsOf(pooling.operand(input));
    const y = floatsOf(result);
    const sums = allocateArray(Float64Array, walk.windows && channels);
    for (let window = 0; window < walk.windows; window++) {
      const count = walk.moveTo(window);
      sums.fill(0);
      for (let k = 0; k < count; k++) {
        for (let c = 0, from = walk.positions[k] * channels; c < channels; c++) sums[c] += x[from + c];
      }
      for (let c = 0; c < channels; c++) y[window * channels + c] = sums[c] / count;
    }
    return [pooling.result(result)];
  },
});

implementShapeChecked(['AvgPoolGrad', 'AvgPool3DGrad'], {
  shape({ attrs, inputs: [sizes, gradient] }) {
    const shape = sizesIn(sizes, attrs.data_format.length, 'orig_input_shape');
    expectShape(gradient, pooledShape(attrs, shape), 'grad');
    return [shape];
  },
  kernel({ attrs, environment }, [, gradient], [shape]) {
    const dx = Tensor.allocate('float64', shape).elements;
    const pooling = new Pooling(attrs, shape, environment);
    const { walk, channels } = pooling;
    const dy = floatsOf(pooling.operand(gradient));
    for (let window = 0; window < walk.windows; window++) {
      const count = walk.moveTo(window);
      for (let k = 0; k < count; k++) {
        const to = walk.positions[k] * channels;
        for (let c = 0; c < channels; c++) dx[to + c] += dy[window * channels + c] / count;
      }
    }
    const rounded = pooling.allocate(gradient.dtype, 'input');
    floatsOf(rounded).set(dx);
    return [pooling.result(rounded)];
  },
});

for (const pool of ['AvgPool', 'AvgPool3D'] as const) {
  implementGradient(pool, ({ inputs: [x], attrs }, [dy]) => ops.related(`${pool}Grad`, [ops.dims(x), dy], attrs));
  implementGradient(`${pool}Grad`, ({ attrs }, [dz]) => [null, ...ops.related(pool, [dz], attrs)]);
}
