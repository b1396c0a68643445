// Nests that are not tiled products: element-wise chains, gathers, pools, depthwise convolutions and reductions.
import { IDENTITIES, type Combiner } from '../../codegen/kernels/lane-ops.js';
import { hotTerms, slotsRead, volumeOf, type Axis } from '../../codegen/kernels/nest.js';
import { range } from '../../core/shape.js';
import { applyLaneOp, asType, resultTypeOf } from './lane-ops.js';
import { parametersOf, type Indices, type Strategy, type TermWriter } from './terms.js';

const THREADS = 128;
/** About as many threads as keep a large GPU busy. */
const ENOUGH_THREADS = 2 ** 15;
/** A thread that shares a reduction with others takes at least this many terms of it. */
const LEAST_TERMS = 4;
/** Up to this many terms are a window, which one thread reduces alone. */
const MAX_WINDOW = 25;
/** Threads that read neighbouring elements together, and so use all of a cache line. */
const NEIGHBOURS = 32;

const powerOfTwoBelow = (count: number): number => 2 ** Math.floor(Math.log2(Math.max(1, count)));

/** One thread for each output. */
export function elementWise(writer: TermWriter): Strategy {
  const outputs = volumeOf(writer.nest.axes);
  return {
    name: 'element-wise',
    threads: THREADS,
    workgroups: Math.ceil(outputs / THREADS),
    declarations: writer.finishFunction({ output: writer.nest.axes }),
    body: `let output = workgroup * ${THREADS}u + thread;\nif (output < ${outputs}u) { finish(output); }`,
  };
}

/** The functions `identity`, `combine`, `term` and `finish`. */
function reductionFunctions(writer: TermWriter, kept: Indices, reduced: readonly Axis[]): string {
  const { combiner, term } = writer.nest.reduction!;
  const type = resultTypeOf(combiner);
  const indices = { ...kept, position: reduced };
  const { code, values } = writer.compute([term], indices);
  const combined = applyLaneOp(
    combiner,
    ['x', 'y'].map((name) => ({ type, code: name })),
  );
  return `
fn identity() -> ${type} { var bits = ${IDENTITIES[combiner] >>> 0}u; return ${asType(type, { type: 'u32', code: 'bits' })}; }
fn combine(x: ${type}, y: ${type}) -> ${type} { return ${combined.code}; }
fn term(${parametersOf(indices).join(', ')}) -> ${type} {\n${code}\nreturn ${asType(type, values[0])};\n}
${writer.finishFunction(kept, type)}`;
}

/** Splits off a few neighbouring outputs that share one of the inputs, as a row of pixels shares a filter. */
function splitBlock(kept: readonly Axis[], slots: readonly number[]): { output: Axis[]; along: Axis[] } {
  const at = kept.slice(0, -1).findLastIndex(({ strides }) => slots.some((slot) => strides[slot] === 0));
  const axis = kept[at] as Axis | undefined;
  const size = [4, 3, 2].find((count) => axis && axis.size % count === 0 && volumeOf(kept) / count >= ENOUGH_THREADS);
  if (!axis || !size) return { output: [...kept], along: [] };
  const blocks = { ...axis, size: axis.size / size, strides: axis.strides.map((stride) => stride * size) };
  return { output: kept.with(at, blocks), along: [{ ...axis, size }] };
}

/** Each thread reduces a block of outputs in its registers. */
function inThreads(writer: TermWriter, kept: readonly Axis[], reduced: readonly Axis[], slots: number[]): Strategy {
  const indices = splitBlock(kept, slots);
  const outputs = volumeOf(indices.output);
  const forBlock = (line: (i: number) => string): string => range(volumeOf(indices.along)).map(line).join('\n');
  return {
    name: indices.along.length ? 'in blocks' : 'in threads',
    threads: THREADS,
    workgroups: Math.ceil(outputs / THREADS),
    declarations: reductionFunctions(writer, indices, reduced),
    body: `
let output = workgroup * ${THREADS}u + thread;
if (output >= ${outputs}u) { return; }
${forBlock((i) => `var total${i} = identity();`)}
for (var position = 0u; position < ${volumeOf(reduced)}u; position++) {
${forBlock((i) => `total${i} = combine(total${i}, term(output, ${i}u, position));`)}
}
${forBlock((i) => `finish(output, ${i}u, total${i});`)}`,
  };
}

interface Sharing {
  /** How many threads share one output. */
  readonly sharers: number;
  /** Whether they are neighbours. Otherwise neighbours have neighbouring outputs. */
  readonly areNeighbours: boolean;
}

/** Several threads each reduce a share of an output's terms, and combine their results in a tree. */
function inWorkgroups(
  writer: TermWriter,
  kept: readonly Axis[],
  reduced: readonly Axis[],
  combiner: Combiner,
  { sharers, areNeighbours }: Sharing,
): Strategy {
  const [outputs, perWorkgroup] = [volumeOf(kept), THREADS / sharers];
  const apart = areNeighbours ? 1 : perWorkgroup;
  return {
    name: 'in workgroups',
    threads: THREADS,
    workgroups: Math.ceil(outputs / perWorkgroup),
    declarations: `
var<workgroup> partials: array<${resultTypeOf(combiner)}, ${THREADS}>;
${reductionFunctions(writer, { output: kept }, reduced)}`,
    body: `
let share = thread / ${apart}u % ${sharers}u;
let output = workgroup * ${perWorkgroup}u + thread ${areNeighbours ? `/ ${sharers}u` : `% ${perWorkgroup}u`};
var total = identity();
if (output < ${outputs}u) {
for (var position = share; position < ${volumeOf(reduced)}u; position += ${sharers}u) {
total = combine(total, term(output, position));
}
}
partials[thread] = total;
for (var width = ${sharers / 2}u; width > 0u; width /= 2u) {
workgroupBarrier();
if (share < width) {
total = combine(total, partials[thread + width * ${apart}u]);
partials[thread] = total;
}
}
if (share == 0u && output < ${outputs}u) { finish(output, total); }`,
  };
}

function chooseSharing(kept: readonly Axis[], reduced: readonly Axis[], slots: readonly number[]): Sharing {
  const [outputs, terms] = [volumeOf(kept), volumeOf(reduced)];
  const isContiguous = (axes: readonly Axis[], slot: number): boolean =>
    Math.abs(axes.at(-1)?.strides[slot] ?? 0) === 1;
  const areNeighbours = !slots.some((slot) => isContiguous(kept, slot));
  if (terms <= MAX_WINDOW) return { sharers: 1, areNeighbours };
  const forOccupancy = ENOUGH_THREADS / outputs;
  const wanted = areNeighbours
    ? Math.max(forOccupancy, NEIGHBOURS)
    : Math.min(forOccupancy, THREADS / Math.min(outputs, NEIGHBOURS / 4));
  return { sharers: powerOfTwoBelow(Math.min(wanted, THREADS, terms / LEAST_TERMS)), areNeighbours };
}

export function reduction(writer: TermWriter): Strategy {
  const { nest } = writer;
  const [kept, reduced] = [false, true].map((wanted) => nest.axes.filter((axis) => axis.reduced === wanted));
  const slots = slotsRead(hotTerms(nest));
  const sharing = chooseSharing(kept, reduced, slots);
  return sharing.sharers > 1
    ? inWorkgroups(writer, kept, reduced, nest.reduction!.combiner, sharing)
    : inThreads(writer, kept, reduced, slots);
}
