// Planar pools whose windows are large. One is a pool along the rows and then another down the columns.
import { vector } from '../../core/values.js';
import { lowestOf } from '../../ops/nn/operands.js';
import type { WindowGeometry } from '../../ops/nn/window.js';
import type { Attrs } from '../../proto/op-def.js';
import { Refusal, type View } from '../primitives/primitive.js';
import type { LoweringContext } from './lowering.js';
import type { Operand } from './operand.js';

/** In reads of a window's element: the further pass through memory, for each result. */
const PASS_COST = 12;

/** The attrs of a pool that leaves the axis `kept` as it is. */
function sparing(attrs: Attrs, kept: number): Attrs {
  const [ksize, strides] = [attrs.ksize, attrs.strides].map((sizes) => (sizes as number[]).with(kept, 1));
  const margins = (attrs.explicit_paddings as number[] | undefined)?.map((size, i) => (i >> 1 === kept ? 0 : size));
  return { ...attrs, ksize, strides, ...(margins && { explicit_paddings: margins }) };
}

/** A NaN or an infinite minimum would change which of two inputs is the first maximum. */
const assumeOrdered = ({ graph, assume }: LoweringContext<unknown>, x: View): void =>
  assume(graph.map('less', graph.float(lowestOf('float32')), x));

/** Undefined where one pass takes less. */
export function pooledByAxes(
  context: LoweringContext<unknown>,
  inputs: readonly Operand[],
  { axes, channelsFirst }: WindowGeometry,
): Operand | undefined {
  const { op, graph, apply, view, outputShape } = context;
  const [rows, columns] = axes;
  if (axes.length !== 2 || !graph.isForHost || rows.window === 1 || columns.window === 1) return undefined;
  const inTwo = columns.window * (rows.output > 1 ? rows.stride : rows.window) + rows.window + PASS_COST;
  if (rows.window * columns.window <= (op.type === 'MaxPoolGrad' ? inTwo : 1.5 * inTwo)) return undefined;
  const rowAxis = channelsFirst ? 2 : 1;
  const [along, down] = [rowAxis, rowAxis + 1].map((kept) => sparing(op.attrs, kept));
  if (op.type === 'AvgPoolGrad') {
    const between = vector('int32', outputShape().with(rowAxis + 1, columns.output));
    return apply(op.type, [inputs[0], apply(op.type, [between, inputs[1]], down)], along);
  }
  const [x, y, dy] = inputs;
  const between = apply(op.type === 'AvgPool' ? op.type : 'MaxPool', [x], along);
  if (op.type !== 'MaxPoolGrad') return apply(op.type as 'AvgPool' | 'MaxPool', [between], down);
  assumeOrdered(context, view(x));
  return apply(op.type, [x, between, apply(op.type, [between, y, dy], down)], along);
}

/** The position of the first maximum in each of `windows`, which are those of `x` and are padded with NaN. */
export function winnersOfLargeWindows(
  context: LoweringContext<unknown>,
  x: View,
  windows: View,
  positions: View,
): View {
  const { graph } = context;
  if (!graph.isForHost) throw new Refusal('the window is too large');
  assumeOrdered(context, x);
  const wins = graph.map('equal', windows, graph.reduce('maximumOrFirst', windows, [4, 5]));
  const candidates = graph.map('select', wins, positions, graph.int(2 ** 31 - 1));
  return graph.reshape(graph.reduce('minimumInt', candidates, [4, 5]), windows.shape.slice(0, 4));
}
