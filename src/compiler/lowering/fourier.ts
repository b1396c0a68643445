// Fourier transforms by Cooley and Tukey's method. The first step is a product with a table, which leaves points along
// vectors. Butterflies then take the factors of two, and a last product any others.
import { RecentlyUsed } from '../../core/recently-used.js';
import { range, sizeOf } from '../../core/shape.js';
import { Tensor } from '../../core/tensor.js';
import { vector } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed, sliced } from '../primitives/view.js';
import { butterflies, butterflyRadices } from './butterflies.js';
import { complexOf, partsOf } from './complex.js';
import { defineLowering, type LoweringContext } from './lowering.js';
import { Pending } from './operand.js';

/** One axis of a transform. Parts are 1 for real numbers, and 2 for complex ones. */
interface Line {
  readonly length: number;
  readonly isInverse: boolean;
  /** How many of the first points are given, and how many are wanted. */
  readonly inputs: number;
  readonly outputs: number;
  readonly inputParts: number;
  readonly outputParts: number;
}

const MAX_TABLE_SIZE = 2 ** 20;
/** In multiplications of the first product: one of the last, which loads both factors, and a point's pass through memory. */
const [LAST_PRODUCT_WORK, BUTTERFLY_WORK] = [2.5, 20];
/** The first transform's points lie along a vector, which is filled in multiples of this. */
const VECTOR_UNIT = 16;

/** Programs share a constant only if it is the same tensor. */
const tables = new RecentlyUsed<string, Tensor>(16);

/** cos(2 pi turn / period), which is exactly zero where it should be. */
const cosineOf = (turn: number, period: number): number =>
  (4 * turn) % (2 * period) === period ? 0 : Math.cos((2 * Math.PI * turn) / period);

/**
 * `[to part, from part, k, j, l]`: the matrices that multiply by a root of unity, times `scale`. The root's power is that
 * of input `j * inputStep` in output `k * lows + l`.
 */
function tableOf({ length, isInverse }: Line, shape: readonly number[], inputStep: number, scale: number): Tensor {
  return tables.get([length, isInverse, shape, inputStep, scale].join(), () => {
    const [toParts, fromParts, highs, inputs, lows] = shape;
    const cosines = Float32Array.from({ length: 4 * length }, (_, turn) => scale * cosineOf(turn, 4 * length));
    const table = Tensor.allocate('float32', shape);
    const { elements } = table;
    for (let row = 0, at = 0; row < toParts * fromParts * highs; row++) {
      const [to, from, high] = [Math.floor(row / highs / fromParts), Math.floor(row / highs) % fromParts, row % highs];
      // Each entry of the matrix is a cosine, some quarter turns on.
      const shift = (4 + (isInverse ? from - to : to - from)) * length;
      for (let input = 0; input < inputs * inputStep; input += inputStep)
        for (let low = 0; low < lows; low++)
          elements[at++] = cosines[(4 * input * (high * lows + low) + shift) % (4 * length)];
    }
    return table;
  });
}

/** The radices of the first product and of the butterflies that take the least work; none to do all in the last product. */
function radicesFor({ length, inputs, outputs, inputParts, outputParts }: Line, isForHost: boolean): number[] {
  const filled = (count: number): number => VECTOR_UNIT * Math.ceil(count / VECTOR_UNIT);
  const lastTable = (done: number): number =>
    done === 1
      ? outputParts * inputParts * inputs * filled(outputs)
      : outputParts * 2 * (length / done) * Math.ceil(outputs / done) * filled(done);
  const workOf = (radices: readonly number[]): number => {
    const [[first, ...later], done] = [radices, sizeOf(radices)];
    const last = later.length && done === length ? 0 : lastTable(done);
    if (Math.max(last, 2 * done) > MAX_TABLE_SIZE) return Infinity;
    if (!first) return last;
    const passes = (BUTTERFLY_WORK * later.length * length * filled(first)) / first;
    return 2 * inputParts * inputs * filled(first) + passes + (isForHost ? LAST_PRODUCT_WORK : 1) * last;
  };
  const firsts = range(Math.min(length, Math.sqrt(MAX_TABLE_SIZE) / 2) - 1, 2).filter((first) => length % first === 0);
  const plans = firsts.flatMap((first) => [[first], [first, ...(isForHost ? butterflyRadices(length / first) : [])]]);
  const best = plans.reduce((most, plan) => (workOf(plan) < workOf(most) ? plan : most), []);
  if (workOf(best) === Infinity) throw new Refusal(`the tables for ${length} points would be too large`);
  return best;
}

/** From `[parts, outer, inputs, inner]` to `[parts, outer, outputs, inner]`. */
function transformLines({ graph, apply, view }: LoweringContext<unknown>, x: View, line: Line): View {
  const { length, inputs, outputs, outputParts } = line;
  const [parts, outer, , inner] = x.shape;
  const product = (equation: string, values: View, table: Tensor): View =>
    view(apply('Einsum', [new Pending('float32', values), table], { equation }));
  const [first = 1, ...radices] = radicesFor(line, graph.isForHost);
  const scale = line.isInverse ? 1 / length : 1;
  const endsInButterflies = radices.length > 0 && first * sizeOf(radices) === length;
  let [stage, done] = [expanded(x, 3), first];
  if (first > 1) {
    const [step, rows] = [length / first, Math.ceil((inputs * first) / length)];
    const padded = graph.pad(x, [0, 0, 0, 0], [0, 0, rows * step - inputs, 0], graph.int(0));
    const table = tableOf(line, [2, parts, 1, rows, first], step, endsInButterflies ? scale : 1);
    stage = product('porji,qpkrl->qojli', graph.reshape(padded, [parts, outer, rows, step, inner]), table);
  }
  for (const radix of radices) {
    const step = length / done / radix;
    const wanted = step > 1 ? { points: radix, parts: 2 } : { points: Math.ceil(outputs / done), parts: outputParts };
    const twiddles = graph.reshape(graph.constant(tableOf(line, [2, 1, 1, radix, done], step, 1)), [2, radix, done]);
    const points = graph.reshape(stage, [2, outer, radix, step, done, inner]);
    stage = butterflies(graph, points, twiddles, line.isInverse, wanted);
    stage = graph.reshape(stage, [wanted.parts, outer, step, (done *= wanted.points), inner]);
  }
  if (!endsInButterflies) {
    const shape = [outputParts, stage.shape[0], Math.ceil(outputs / done), stage.shape[2], done];
    stage = product('pojli,qpkjl->qokli', stage, tableOf(line, shape, 1, scale));
  }
  return sliced(graph.reshape(stage, [outputParts, outer, stage.shape[2] * done, inner]), 2, 0, outputs);
}

/** `x` has its parts along the first axis, and `axis` counts from the end. */
function transformAxis(
  context: LoweringContext<unknown>,
  x: View,
  axis: number,
  asked: Omit<Line, 'inputs' | 'inputParts'>,
): View {
  const { graph } = context;
  const [{ shape }, at] = [x, x.shape.length + axis];
  const lines = graph.reshape(x, [shape[0], sizeOf(shape, 1, at), shape[at], sizeOf(shape, at + 1)]);
  const result = transformLines(context, lines, { ...asked, inputs: shape[at], inputParts: shape[0] });
  return graph.reshape(result, shape.with(0, asked.outputParts).with(at, asked.outputs));
}

/** Transforms each of `axes` whole, to complex numbers. */
const transformAxes = (context: LoweringContext<unknown>, x: View, axes: readonly number[], isInverse: boolean): View =>
  axes.reduce((y, axis) => {
    const length = y.shape.at(axis)!;
    return transformAxis(context, y, axis, { length, isInverse, outputs: length, outputParts: 2 });
  }, x);

/** The leading part of each of the last axes. */
const cropped = (x: View, sizes: readonly number[]): View =>
  sizes.reduce((y, size, i) => sliced(y, x.shape.length - sizes.length + i, 0, size), x);

/** Real numbers that were cast to complex ones have one part. */
const stacked = ({ graph }: LoweringContext<unknown>, [re, im]: readonly View[]): View =>
  im.source === graph.float(0).source ? expanded(re, 0) : graph.stack([re, im], 0);

const unstacked = (z: View): View[] => [indexed(z, 0, 0), indexed(z, 0, 1)];

const isSingle = ({ inputs: [x], outputs: [y] }: BoundOp): boolean =>
  [x, y].every(({ dtype }) => dtype === 'complex64' || dtype === 'float32');

for (const [suffix, rank] of [
  ['', 1],
  ['2D', 2],
  ['3D', 3],
] as const) {
  const leadingAxes = range(rank - 1, -rank);

  defineLowering([`FFT${suffix}`, `IFFT${suffix}`], {
    accepts: isSingle,
    lower(context, [z]) {
      const signal = stacked(context, partsOf(context, z));
      return [
        complexOf(unstacked(transformAxes(context, signal, [-1, ...leadingAxes], context.op.type.startsWith('I')))),
      ];
    },
  });

  defineLowering(`RFFT${suffix}`, {
    accepts: isSingle,
    lower(context, [x, fftLength]) {
      const [lengths, outputs] = [context.ints(fftLength), context.outputShape().at(-1)!];
      const signal = expanded(cropped(context.view(x), lengths), 0);
      const bins = transformAxis(context, signal, -1, {
        length: lengths[rank - 1],
        isInverse: false,
        outputs,
        outputParts: 2,
      });
      return [complexOf(unstacked(transformAxes(context, bins, leadingAxes, false)))];
    },
  });

  defineLowering(`IRFFT${suffix}`, {
    accepts: isSingle,
    lower(context, [z]) {
      const { graph, outputShape } = context;
      const lengths = outputShape().slice(-rank);
      const length = lengths[rank - 1];
      const count = Math.floor(length / 2) + 1;
      const parts = partsOf(context, z).map((part) => cropped(part, lengths.with(-1, count)));
      const bins = transformAxes(context, stacked(context, parts), leadingAxes, true);
      // A bin counts twice, unless it is its own mirror image.
      const weights = Float32Array.from({ length: count }, (_, bin) => ((2 * bin) % length ? 2 : 1));
      const weighted = graph.map('multiply', bins, graph.constant(vector('float32', weights)));
      return [
        indexed(
          transformAxis(context, weighted, -1, { length, isInverse: true, outputs: length, outputParts: 1 }),
          0,
          0,
        ),
      ];
    },
  });
}
