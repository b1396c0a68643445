// Changing parts of a variable in place. Each op comes for references and for resources.
import type { DType } from '../../core/dtype.js';
import type { Tensor } from '../../core/tensor.js';
import type { KernelContext } from '../../kernel/context.js';
import { implementOp } from '../../kernel/registry.js';
import { checkScatterNd, checkScatterRows, scatterNd, scatterRows } from '../array/scatter.js';
import { assignStridedSlice } from '../array/slice.js';
import { heldShape } from './variable-shapes.js';

const COMBINATIONS = {
  Update: 'update',
  Add: 'add',
  Sub: 'sub',
  Min: 'min',
  Max: 'max',
  Mul: 'mul',
  Div: 'div',
} as const;

function target(context: KernelContext<unknown>, dtype: DType, sparse: boolean): Tensor {
  const cell = context.cell(0, dtype);
  if (sparse && !context.isRef(0)) cell.copyOnRead = true;
  return cell.borrow(true);
}

for (const suffix of Object.keys(COMBINATIONS) as (keyof typeof COMBINATIONS)[]) {
  implementOp([`Scatter${suffix}`, `ResourceScatter${suffix}`], {
    shape({ inputs: [variable, indices, updates], outputTypes }) {
      checkScatterRows(heldShape(variable, updates.dtype), indices.shape, updates.shape);
      return outputTypes.map(() => variable.shape);
    },
    kernel(context, [, indices, updates]) {
      scatterRows(target(context, updates.dtype, true), indices, updates, COMBINATIONS[suffix]);
      return context.forwardRef(0);
    },
  });
  if (suffix === 'Mul' || suffix === 'Div') continue;
  implementOp([`ScatterNd${suffix}`, `ResourceScatterNd${suffix}`], {
    shape({ inputs: [variable, indices, updates], outputTypes }) {
      checkScatterNd(heldShape(variable), indices.shape, updates.shape);
      return outputTypes.map(() => variable.shape);
    },
    kernel(context, [, indices, updates]) {
      const variable = target(context, updates.dtype, true);
      scatterNd(variable, indices, updates, COMBINATIONS[suffix], context.attrs.bad_indices_policy);
      return context.forwardRef(0);
    },
  });
}

implementOp(['StridedSliceAssign', 'ResourceStridedSliceAssign'], {
  shape: ({ inputs: [variable], outputTypes }) => outputTypes.map(() => variable.shape),
  kernel(context, [, begin, end, strides, value]) {
    assignStridedSlice(target(context, value.dtype, false), [begin, end, strides], value, context.attrs);
    return context.forwardRef(0);
  },
});
