// Running sums, which a plain kernel adds up one element after another.
import { normalizeAxis, sizeOf } from '../../core/shape.js';
import { numberOf } from '../../core/values.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { View } from '../primitives/primitive.js';
import { expanded, indexed, reversed, sliced, withLayout } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';

/** Within a block, each running sum is added up by itself. */
const BLOCK = 16;

/** Along the middle one of three axes. The bits of zero are the same for floats and integers. */
function runningSums(graph: PrimitiveGraph, add: 'add' | 'addInt', x: View, isExclusive: boolean): View {
  const [outer, length, inner] = x.shape;
  const zero = graph.int(0);
  if (isExclusive)
    return sliced(graph.pad(runningSums(graph, add, x, false), [0, 1, 0], [0, 0, 0], zero), 1, 0, length);
  const block = Math.min(length, BLOCK);
  const count = Math.ceil(length / block);
  const blocks = graph.reshape(graph.pad(x, [0, 0, 0], [0, count * block - length, 0], zero), [
    outer,
    count,
    block,
    inner,
  ]);
  const padded = graph.pad(blocks, [0, 0, block - 1, 0], [0, 0, 0, 0], zero);
  const windows = withLayout(padded, [...blocks.shape, block], [...padded.strides, padded.strides[2]]);
  let sums = graph.reshape(graph.reduce(add, windows, [4]), blocks.shape);
  if (count > 1) sums = graph.map(add, sums, expanded(runningSums(graph, add, indexed(sums, 2, block - 1), true), 2));
  return sliced(graph.reshape(sums, [outer, count * block, inner]), 1, 0, length);
}

defineLowering('Cumsum', {
  accepts: withT('float32', 'int32'),
  lower({ attrs: { exclusive, reverse }, graph, view, known }, [x, axisOperand]) {
    const { shape, dtype } = x;
    const axis = normalizeAxis(numberOf(known(axisOperand), 'axis'), shape.length);
    const inOrder = (lines: View): View => (reverse ? reversed(lines, 1) : lines);
    const lines = graph.reshape(view(x), [sizeOf(shape, 0, axis), shape[axis], sizeOf(shape, axis + 1)]);
    const sums = runningSums(graph, dtype === 'float32' ? 'add' : 'addInt', inOrder(lines), exclusive);
    return [graph.reshape(inOrder(sums), shape)];
  },
});
