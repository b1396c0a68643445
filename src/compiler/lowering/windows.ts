// Sliding windows as views, for convolutions and pools. Inside the compiler, channels always come last.
import { range, sizeOf } from '../../core/shape.js';
import type { WindowAxis, WindowGeometry } from '../../ops/nn/window.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, permuted, withLayout } from '../primitives/view.js';

export function channelsLast(view: View, { channelsFirst }: WindowGeometry): View {
  return channelsFirst ? permuted(view, [0, ...range(view.shape.length - 2, 2), 1]) : view;
}

export function inDataFormat(view: View, { channelsFirst }: WindowGeometry): View {
  const rank = view.shape.length;
  return channelsFirst ? permuted(view, [0, rank - 1, ...range(rank - 2, 1)]) : view;
}

/** Pads the spatial axes. */
export const padSpace = (
  graph: PrimitiveGraph,
  x: View,
  before: readonly number[],
  after: readonly number[],
  fill: number,
): View => graph.pad(x, [0, ...before, 0], [0, ...after, 0], graph.float(fill));

/** A padded copy may have this many elements, or this many for each read that can meet an input. */
const SMALL_COPY = 2 ** 20;
const MAX_ELEMENTS_PER_READ = 16;

/** From the start of the first window to the end of the last. */
export const reach = ({ output, stride, window, dilation }: WindowAxis): number =>
  (output - 1) * stride + (window - 1) * dilation + 1;

/** How far the last window reaches past the input. */
export const paddingAfter = (axis: WindowAxis): number => Math.max(0, reach(axis) - axis.before - axis.input);

/** A huge window, dilation or margin would put gigabytes around a small image. The plain kernels skip padding. */
function refuseVastPadding(shape: readonly number[], axes: readonly WindowAxis[]): void {
  const padded = sizeOf(axes.map((axis) => Math.max(reach(axis), axis.before + axis.input)));
  const reads = sizeOf(axes.map(({ input, output, window }) => Math.max(input, output) * Math.min(window, input)));
  if (shape[0] * padded * shape.at(-1)! > SMALL_COPY && padded > MAX_ELEMENTS_PER_READ * reads)
    throw new Refusal('its padding is far larger than its input');
}

/** From `[batch, ...space, channels]` to `[batch, ...outputs, channels, ...window]`. */
export function windowsOf(graph: PrimitiveGraph, x: View, axes: readonly WindowAxis[], fill: number): View {
  refuseVastPadding(x.shape, axes);
  const padded = padSpace(
    graph,
    x,
    axes.map((axis) => axis.before),
    axes.map(paddingAfter),
    fill,
  );
  const [batchStride, ...strides] = padded.strides;
  return withLayout(
    padded,
    [x.shape[0], ...axes.map((axis) => axis.output), x.shape.at(-1)!, ...axes.map((axis) => axis.window)],
    [
      batchStride,
      ...axes.map((axis, i) => axis.stride * strides[i]),
      strides.at(-1)!,
      ...axes.map((axis, i) => axis.dilation * strides[i]),
    ],
  );
}

/** The window positions along one axis that reach every `stride`-th input from `first` on. */
export interface Phase {
  readonly first: number;
  /** How many inputs it has. */
  readonly count: number;
  /** The first window position, the step to the next, and their number, which may be none. */
  readonly tap: number;
  readonly tapStep: number;
  readonly taps: number;
  /** The output that reads the first input at the first of those positions, and how far back the next position's is. */
  readonly output: number;
  readonly outputStep: number;
}

const greatestCommonDivisor = (a: number, b: number): number => (b ? greatestCommonDivisor(b, a % b) : a);

/** Running a strided window backwards is, for each phase, an ordinary convolution. */
function phasesOf({ input, window, stride, dilation, before }: WindowAxis): Phase[] {
  const divisor = greatestCommonDivisor(stride, dilation);
  const [tapStep, outputStep] = [stride / divisor, dilation / divisor];
  return range(Math.min(stride, input)).map((first) => {
    const tap = range(Math.min(window, tapStep)).find(
      (position) => (first + before - position * dilation) % stride === 0,
    );
    const count = Math.ceil((input - first) / stride);
    if (tap === undefined) return { first, count, tap: 0, tapStep, taps: 0, output: 0, outputStep };
    const output = (first + before - tap * dilation) / stride;
    return { first, count, tap, tapStep, taps: Math.ceil((window - tap) / tapStep), output, outputStep };
  });
}

/** More phases than this are better left to the plain kernel than given a generated one each. */
const MAX_PHASES = 256;

/**
 * The gradient of a windowed op, `[batch, ...space, channels]`, phase by phase. `gather` lines up a tensor that is
 * shaped like the op's output with one phase, as `[batch, ...inputs, channels, ...taps]`.
 */
export function assemblePhases(
  graph: PrimitiveGraph,
  shape: readonly number[],
  axes: readonly WindowAxis[],
  compute: (phases: readonly Phase[], gather: (outputs: View, fill: number) => View) => View,
): View {
  if (sizeOf(axes.map((axis) => Math.min(axis.stride, axis.input))) > MAX_PHASES)
    throw new Refusal('the strides are too large');
  refuseVastPadding(shape, axes);
  const byAxis = axes.map(phasesOf);
  const extent = (margin: (phase: Phase, axis: WindowAxis) => number): number[] =>
    byAxis.map((phases, i) => Math.max(0, ...phases.map((phase) => (phase.taps ? margin(phase, axes[i]) : 0))));
  const before = extent(({ output, taps, outputStep }) => (taps - 1) * outputStep - output);
  const after = extent(({ output, count }, axis) => output + count - axis.output);
  const padded = new Map<View, View>();
  const combinations = byAxis.reduce(
    (all: Phase[][], phases) => all.flatMap((chosen) => phases.map((phase) => [...chosen, phase])),
    [[]],
  );
  const pieces = combinations.map((phases) => {
    const counts = phases.map((phase) => phase.count);
    const gather = (outputs: View, fill: number): View => {
      if (!padded.has(outputs)) padded.set(outputs, padSpace(graph, outputs, before, after, fill));
      const source = padded.get(outputs)!;
      const strides = source.strides.slice(1, -1);
      return withLayout(
        source,
        [shape[0], ...counts, outputs.shape.at(-1)!, ...phases.map((phase) => phase.taps)],
        [...source.strides, ...phases.map((phase, i) => -phase.outputStep * strides[i])],
        phases.reduce((offset, phase, i) => offset + (before[i] + phase.output) * strides[i], source.offset),
      );
    };
    const isReached = phases.every((phase) => phase.taps > 0);
    return {
      value: isReached ? compute(phases, gather) : broadcastTo(graph.float(0), [shape[0], ...counts, shape.at(-1)!]),
      begin: [0, ...phases.map((phase) => phase.first), 0],
      steps: [1, ...axes.map((axis) => axis.stride), 1],
    };
  });
  return graph.assemble(shape, pieces);
}
