// Pools and their gradients.
import type { Combiner } from '../../codegen/kernels/lane-ops.js';
import { range, sizeOf } from '../../core/shape.js';
import { fromNumbers } from '../../core/values.js';
import { lowestOf, TIE_DISTANCE } from '../../ops/nn/operands.js';
import { poolGeometry, type WindowAxis } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, sliced } from '../primitives/view.js';
import { alongAxis } from './elementwise.js';
import { pooledByAxes, winnersOfLargeWindows } from './large-windows.js';
import { defineLowering, withT } from './lowering.js';
import { Pending } from './operand.js';
import { assemblePhases, channelsLast, inDataFormat, padSpace, windowsOf } from './windows.js';

const accepts = withT('float32');
/** Each window position is one comparison in the generated code. */
const MAX_UNROLLED_WINDOW = 9;

/** Reduces the last `rank` axes away. */
function reduceWindows(graph: PrimitiveGraph, combiner: Combiner, windows: View, rank: number): View {
  const kept = windows.shape.length - rank;
  return graph.reshape(graph.reduce(combiner, windows, range(rank, kept)), windows.shape.slice(0, kept));
}

defineLowering(['MaxPool', 'MaxPool3D'], {
  accepts,
  lower(context, [input]) {
    const { attrs, graph, view } = context;
    const geometry = poolGeometry(attrs, input.shape);
    const byAxes = pooledByAxes(context, [input], geometry);
    if (byAxes) return [byAxes];
    const { axes } = geometry;
    const windows = windowsOf(graph, channelsLast(view(input), geometry), axes, -Infinity);
    // As in the plain kernel, NaN is passed over, and a planar pool gives no less than the lowest finite value.
    const floor = graph.float(axes.length === 2 ? lowestOf(attrs.T) : -Infinity);
    return [
      inDataFormat(
        graph.map('maximumOrFirst', floor, reduceWindows(graph, 'maximumOrFirst', windows, axes.length)),
        geometry,
      ),
    ];
  },
});

/** How many inputs each window covers, as `[...outputs, 1]` or as a scalar. */
function windowSizes(graph: PrimitiveGraph, axes: readonly WindowAxis[]): View {
  const sizes = axes.reduce(
    (outer, { input, output, window, stride, before }) =>
      outer.flatMap((size) =>
        range(output).map(
          (i) => size * (Math.min(input, i * stride - before + window) - Math.max(0, i * stride - before)),
        ),
      ),
    [1],
  );
  if (sizes.every((size) => size === sizes[0])) return graph.float(sizes[0]);
  return graph.constant(fromNumbers('float32', [...axes.map((axis) => axis.output), 1], sizes));
}

defineLowering(['AvgPool', 'AvgPool3D'], {
  accepts,
  lower(context, [input]) {
    const { attrs, graph, view } = context;
    const geometry = poolGeometry(attrs, input.shape);
    const byAxes = pooledByAxes(context, [input], geometry);
    if (byAxes) return [byAxes];
    const { axes } = geometry;
    const sums = reduceWindows(
      graph,
      'add',
      windowsOf(graph, channelsLast(view(input), geometry), axes, 0),
      axes.length,
    );
    return [inDataFormat(graph.map('divide', sums, windowSizes(graph, axes)), geometry)];
  },
});

/** Whether each window begins where the one before ends. */
const tiles = ({ output, stride, window }: WindowAxis): boolean => stride === window || output === 1;

/** Puts an axis for the window's positions after each spatial one. */
const spread = (y: View): View => range(y.shape.length - 2, 2).reduceRight((view, axis) => expanded(view, axis), y);

/** From a value for each position of each window, as `spread` lays them out, to one for each input. */
function untiled(graph: PrimitiveGraph, tiled: View, axes: readonly WindowAxis[]): View {
  const around = (space: readonly number[]): number[] => [tiled.shape[0], ...space, tiled.shape.at(-1)!];
  const whole = broadcastTo(tiled, around(axes.flatMap(({ output, window }) => [output, window])));
  const inside = axes.reduce(
    (box, { before, input }, i) => sliced(box, i + 1, before, Math.min(input, box.shape[i + 1] - before)),
    graph.reshape(whole, around(axes.map(({ output, window }) => output * window))),
  );
  const missed = axes.map(({ input }, i) => input - inside.shape[i + 1]);
  return padSpace(
    graph,
    inside,
    axes.map(() => 0),
    missed,
    0,
  );
}

defineLowering(['AvgPoolGrad', 'AvgPool3DGrad'], {
  accepts,
  lower(context, [inputShape, gradient]) {
    const { attrs, graph, view, outputShape } = context;
    const geometry = poolGeometry(attrs, outputShape());
    const byAxes = pooledByAxes(context, [inputShape, gradient], geometry);
    if (byAxes) return [byAxes];
    const { axes } = geometry;
    const shares = graph.map('divide', channelsLast(view(gradient), geometry), windowSizes(graph, axes));
    if (axes.every(tiles) && graph.isForHost) return [inDataFormat(untiled(graph, spread(shares), axes), geometry)];
    const shape = [shares.shape[0], ...axes.map((axis) => axis.input), shares.shape.at(-1)!];
    return [
      inDataFormat(
        assemblePhases(graph, shape, axes, (_, gather) => reduceWindows(graph, 'add', gather(shares, 0), axes.length)),
        geometry,
      ),
    ];
  },
});

defineLowering('MaxPoolGrad', {
  accepts,
  lower(context, [input, output, gradient]) {
    const { attrs, graph, view } = context;
    const geometry = poolGeometry(attrs, input.shape);
    const byAxes = pooledByAxes(context, [input, output, gradient], geometry);
    if (byAxes) return [byAxes];
    const { axes } = geometry;
    const [x, dy] = [input, gradient].map((operand) => channelsLast(view(operand), geometry));
    const window = axes.map((axis) => axis.window);
    const windows = windowsOf(graph, x, axes, NaN);
    const positions = graph.constant(fromNumbers('int32', window, range(sizeOf(window))));
    const winners =
      sizeOf(window) > MAX_UNROLLED_WINDOW
        ? winnersOfLargeWindows(context, x, windows, positions)
        : firstMaxima(graph, windows, axes, window[1]).winners;
    if (axes.every(tiles)) {
      // Windows that do not overlap give each input one candidate, so this fuses with what follows.
      const isWinner = graph.map('equalInt', spread(winners), expanded(expanded(positions, 2), 1));
      return [inDataFormat(untiled(graph, graph.map('and', isWinner, spread(dy)), axes), geometry)];
    }
    const dx = assemblePhases(graph, x.shape, axes, (phases, gather) => {
      const taps = phases.reduce((y, { tap, taps, tapStep }, axis) => sliced(y, axis, tap, taps, tapStep), positions);
      // The padding's gradient is zero, whichever position it claims to have chosen.
      const routed = graph.map('and', graph.map('equalInt', gather(winners, 0), taps), gather(dy, 0));
      return reduceWindows(graph, 'add', routed, axes.length);
    });
    return [inDataFormat(dx, geometry)];
  },
});

defineLowering('MaxPool3DGrad', {
  accepts: (op) => op.inputs.every(({ dtype }) => dtype === 'float32'),
  lower({ attrs, graph, view }, inputs) {
    const geometry = poolGeometry(attrs, inputs[0].shape);
    const { axes } = geometry;
    const [x, y, dy] = inputs.map((operand) => channelsLast(view(operand), geometry));
    const dx = assemblePhases(graph, x.shape, axes, (phases, gather) => {
      const own = phases.reduce(
        (box, { first, count }, i) => expanded(sliced(box, i + 1, first, count, axes[i].stride), box.shape.length),
        x,
      );
      const distance = graph.map('abs', graph.map('subtract', own, gather(y, 0)));
      const routed = graph.map('and', graph.map('less', distance, graph.float(TIE_DISTANCE)), gather(dy, 0));
      return reduceWindows(graph, 'add', routed, axes.length);
    });
    return [inDataFormat(dx, geometry)];
  },
});

/**
 * The first maximum of each window, and its position there, in which a row counts `rowStep`. A NaN wins only as the
 * first input of its window.
 */
function firstMaxima(
  graph: PrimitiveGraph,
  windows: View,
  axes: readonly WindowAxis[],
  rowStep: number,
): { maxima: View; winners: View } {
  const [rows, columns] = axes;
  if (rows.window * columns.window > MAX_UNROLLED_WINDOW) throw new Refusal('the window is too large');
  const at = (position: number): View =>
    indexed(indexed(windows, 5, position % columns.window), 4, Math.floor(position / columns.window));
  // Where padding comes first, the search starts at the first position inside the input.
  const starts = range(rows.output).flatMap((row) =>
    range(columns.output).map(
      (column) =>
        Math.max(0, rows.before - row * rows.stride) * columns.window +
        Math.max(0, columns.before - column * columns.stride),
    ),
  );
  const start = starts.some(Boolean)
    ? graph.constant(fromNumbers('int32', [rows.output, columns.output, 1], starts))
    : undefined;
  let [best, winner] = [at(0), broadcastTo(graph.int(0), windows.shape.slice(0, 4))];
  for (const position of range(rows.window * columns.window - 1, 1)) {
    const isGreater = graph.map('less', best, at(position));
    const wins = start ? graph.map('or', isGreater, graph.map('equalInt', start, graph.int(position))) : isGreater;
    const label = Math.floor(position / columns.window) * rowStep + (position % columns.window);
    [best, winner] = [
      graph.map('select', wins, at(position), best),
      graph.map('select', wins, graph.int(label), winner),
    ];
  }
  return { maxima: best, winners: winner };
}

defineLowering('MaxPoolWithArgmax', {
  accepts,
  lower({ attrs, graph, view }, [input]) {
    const { axes } = poolGeometry(attrs, input.shape);
    const [[batch, height, width, channels], [rows, columns]] = [input.shape, axes];
    const { maxima, winners } = firstMaxima(graph, windowsOf(graph, view(input), axes, NaN), axes, width);
    const along = (axis: number, count: number, step: number, before = 0): View =>
      alongAxis(graph.sequence(count, step, -before), axis, 4);
    const sum = (...terms: View[]): View => terms.reduce((total, term) => graph.map('addInt', total, term));
    const pixels = sum(
      along(0, batch, attrs.include_batch_in_index ? height * width : 0),
      along(1, rows.output, rows.stride * width, rows.before * width),
      along(2, columns.output, columns.stride, columns.before),
      winners,
    );
    const indices = sum(graph.map('multiplyInt', pixels, graph.int(channels)), along(3, channels, 1));
    return [maxima, new Pending(attrs.Targmax, indices, input.size)];
  },
});

defineLowering(['MaxPoolV2', 'MaxPoolGradV2'], {
  accepts,
  lower({ op, attrs, apply, ints }, inputs) {
    const [ksize, strides] = inputs.slice(-2).map(ints);
    const type = op.type === 'MaxPoolV2' ? 'MaxPool' : 'MaxPoolGrad';
    return [apply(type, inputs.slice(0, -2), { ...attrs, ksize, strides })];
  },
});
