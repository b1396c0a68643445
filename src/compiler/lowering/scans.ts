// Running totals, which a plain kernel works out one element after another.
import { IDENTITIES, type Combiner } from '../../codegen/kernels/lane-ops.js';
import { normalizeAxis, sizeOf } from '../../core/shape.js';
import { numberOf } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded, indexed, reversed, sliced, withLayout } from '../primitives/view.js';
import { defineLowering, withT, type LoweringContext } from './lowering.js';
import type { Operand } from './operand.js';

/** Within a block, each total is worked out by itself. */
const BLOCK = 16;

/** Along the middle one of three axes. */
function runningTotals(graph: PrimitiveGraph, combiner: Combiner, x: View, isExclusive: boolean): View {
  const [outer, length, inner] = x.shape;
  const identity = graph.int(IDENTITIES[combiner]);
  if (isExclusive)
    return sliced(graph.pad(runningTotals(graph, combiner, x, false), [0, 1, 0], [0, 0, 0], identity), 1, 0, length);
  const block = Math.min(length, BLOCK);
  const count = Math.ceil(length / block);
  const blocks = graph.reshape(graph.pad(x, [0, 0, 0], [0, count * block - length, 0], identity), [
    outer,
    count,
    block,
    inner,
  ]);
  const padded = graph.pad(blocks, [0, 0, block - 1, 0], [0, 0, 0, 0], identity);
  const windows = withLayout(padded, [...blocks.shape, block], [...padded.strides, padded.strides[2]]);
  let totals = graph.reshape(graph.reduce(combiner, windows, [4]), blocks.shape);
  if (count > 1)
    totals = graph.map(
      combiner,
      totals,
      expanded(runningTotals(graph, combiner, indexed(totals, 2, block - 1), true), 2),
    );
  return sliced(graph.reshape(totals, [outer, count * block, inner]), 1, 0, length);
}

export function scanned(
  { attrs: { exclusive, reverse }, graph, view, known }: LoweringContext<{ exclusive: boolean; reverse: boolean }>,
  [x, axisOperand]: readonly Operand[],
  combiner: Combiner,
): View {
  const { shape } = x;
  const axis = normalizeAxis(numberOf(known(axisOperand), 'axis'), shape.length);
  const inOrder = (lines: View): View => (reverse ? reversed(lines, 1) : lines);
  const lines = graph.reshape(view(x), [sizeOf(shape, 0, axis), shape[axis], sizeOf(shape, axis + 1)]);
  return graph.reshape(inOrder(runningTotals(graph, combiner, inOrder(lines), exclusive)), shape);
}

defineLowering('Cumsum', {
  accepts: withT('float32', 'int32'),
  lower: (context, inputs) => [scanned(context, inputs, inputs[0].dtype === 'float32' ? 'add' : 'addInt')],
});
