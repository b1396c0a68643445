// A lane holds a float16 or a bfloat16 as the float32 of the same value. An op computes in float32, and rounds its results.
import { isHalf, type DType } from '../../core/dtype.js';
import { Tensor } from '../../core/tensor.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { widened } from '../../kernel/compose.js';
import type { OpName } from '../../kernel/registry.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { FLOAT_FORMULAS } from './elementwise.js';
import { allFitInLanes, defineLowering, findLowering, type LoweringContext } from './lowering.js';
import { Pending, type Operand } from './operand.js';

export const roundedTo = (graph: PrimitiveGraph, dtype: DType, x: View): View =>
  isHalf(dtype) ? graph.map(dtype === 'float16' ? 'roundToFloat16' : 'roundToBfloat16', x) : x;

defineLowering('Cast', {
  accepts: (op) =>
    [op.attrs.SrcT, op.attrs.DstT].some((dtype) => isHalf(dtype as DType)) &&
    allFitInLanes(op) &&
    !(op.attrs.Truncate && isHalf(op.attrs.DstT as DType)),
  lower({ attrs: { SrcT, DstT }, graph, view, apply }, [x]) {
    const wide = isHalf(SrcT) ? new Pending('float32', view(x)) : apply('Cast', [x], { DstT: 'float32' });
    if (isHalf(DstT)) return [roundedTo(graph, DstT, view(wide))];
    return [DstT === 'float32' ? view(wide) : apply('Cast', [wide], { DstT })];
  },
});

/** Those whose plain kernels also round only their results. */
const IN_FLOAT32: readonly OpName[] = [
  ...(Object.keys(FLOAT_FORMULAS) as OpName[]),
  ...(['Pow', 'ClipByValue', 'BiasAdd', 'BiasAddGrad', 'MatMul', 'BatchMatMul', 'BatchMatMulV2', 'Einsum'] as const),
  ...(['Conv2D', 'Conv2DBackpropInput', 'Conv2DBackpropFilter', 'DepthwiseConv2dNative'] as const),
  ...(['DepthwiseConv2dNativeBackpropInput', 'DepthwiseConv2dNativeBackpropFilter'] as const),
  ...([
    'Conv3D',
    'Conv3DBackpropInputV2',
    'Conv3DBackpropFilterV2',
    'MaxPool',
    'MaxPoolGrad',
    'AvgPool',
    'AvgPoolGrad',
  ] as const),
  ...(['Sum', 'Cumsum', 'Mean', 'Max', 'Min', 'ArgMax', 'ArgMin', 'TopKV2', 'Softmax', 'LogSoftmax'] as const),
  ...(['FusedBatchNormV2', 'FusedBatchNormV3', 'FusedBatchNormGradV2', 'FusedBatchNormGradV3'] as const),
  ...(['ResizeBilinear', 'ResizeNearestNeighbor'] as const),
];

const inFloat32 = ({ def, attrs, nodeName }: BoundOp): BoundOp =>
  new BoundOp(def, { ...attrs, T: 'float32' }, nodeName);

function asFloat32({ view }: LoweringContext<unknown>, x: Operand): Operand {
  if (!isHalf(x.dtype)) return x;
  if (x instanceof Tensor && x.size <= 1) return widened(x);
  return new Pending('float32', view(x), undefined, x instanceof Pending ? x.row : undefined);
}

defineLowering(IN_FLOAT32, {
  accepts: (op) => isHalf(op.attrs.T as DType) && findLowering(inFloat32(op)) !== undefined,
  lower(context, inputs) {
    const { op, graph, view } = context;
    const wide = inFloat32(op);
    const operands = inputs.map((x) => asFloat32(context, x));
    return findLowering(wide)!
      .lower({ ...context, op: wide, attrs: op.attrs }, operands)
      .map((result, i) => {
        const { dtype } = op.outputs[i];
        return isHalf(dtype) ? roundedTo(graph, dtype, 'source' in result ? result : view(result)) : result;
      });
  },
});
