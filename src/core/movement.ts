// Copying elements of any dtype. Callers check their indices first.
import { slotsOf, type DType, type Elements, type TypedArray } from './dtype.js';
import { allocateElements, chargeElements, MAX_ARRAY_LENGTH } from './elements.js';
import { allocateToOverwrite, fastLoops, type Dimension, type RowCopy } from './fast-loops.js';
import { broadcastStrides, sameShape, sizeOf, stridesOf, type Shape } from './shape.js';
import { Tensor } from './tensor.js';

/** Where the elements of a box lie in a flat array. Strides may be zero or negative. */
export interface Layout {
  readonly offset: number;
  readonly strides: readonly number[];
}

type Slots = Record<number, unknown>;

/** Below this many slots, a loop beats making a subarray. */
const SHORT_RUN = 24;
/** Each pass across runs reads all their cache lines again. */
const MOST_TO_CROSS = 8;

/** A loop that meets many kinds of array is several times slower, so the common kinds each have their own. */
// prettier-ignore
function copyStepping(target: Slots, at: number, di: number, source: Elements, from: number, dj: number, n: number): void {
  if (Array.isArray(source)) for (; n--; at += di, from += dj) target[at] = source[from];
  else if (source instanceof Float32Array) for (; n--; at += di, from += dj) target[at] = source[from];
  else if (source instanceof BigInt64Array) for (; n--; at += di, from += dj) target[at] = source[from];
  else for (; n--; at += di, from += dj) target[at] = source[from];
}

function copySlots(target: Elements, at: number, source: Elements, from: number, count: number): void {
  if (count < SHORT_RUN || Array.isArray(source)) copyStepping(target, at, 1, source, from, 1, count);
  else (target as Float32Array).set((source as Float32Array).subarray(from, from + count), at);
}

/** Copies `count` consecutive elements into a tensor that the caller allocated. */
export function copyRun(target: Tensor, at: number, source: Tensor, from: number, count: number): void {
  const slots = slotsOf(source.dtype);
  copySlots(target.elements, at * slots, source.elements, from * slots, count * slots);
}

/** Copies rows of `width` elements into a tensor that the caller may write. The caller has checked `rows`. */
export function copyRows(target: Tensor, source: Tensor, copy: RowCopy): void {
  const [output, input, slots] = [target.elements, source.elements, slotsOf(source.dtype)];
  const { indexed, rows } = copy;
  const [width, at, from] = [copy.width * slots, copy.targetOffset * slots, copy.sourceOffset * slots];
  if (fastLoops()?.copyRows(output, input, { indexed, rows, width, targetOffset: at, sourceOffset: from })) return;
  if (indexed === 'target') {
    for (let i = 0; i < rows.length; i++)
      if (rows[i] >= 0) copySlots(output, at + rows[i] * width, input, from + i * width, width);
    return;
  }
  let zero: unknown;
  for (let i = 0, to = at; i < rows.length; i++, to += width) {
    if (rows[i] < 0) (output as unknown[]).fill((zero ??= allocateElements(source.dtype, 1)[0]), to, to + width);
    else if (width === 1) (output as Slots)[to] = input[from + rows[i]];
    else copySlots(output, to, input, from + rows[i] * width, width);
  }
}

/** Dimensions that every layout steps through evenly are joined, so the last is as long as it can be. */
export function dimensionsOf(shape: Shape, layouts: readonly Layout[]): Dimension[] {
  const dims: Dimension[] = [];
  shape.forEach((size, axis) => {
    if (size === 1) return;
    const steps = layouts.map((layout) => layout.strides[axis]);
    const isEven = dims.at(-1)?.steps.every((step, i) => step === steps[i] * size);
    dims.push({ size: isEven ? dims.pop()!.size * size : size, steps });
  });
  return dims.length ? dims : [{ size: 1, steps: layouts.map(() => 1) }];
}

export type RunVisitor = (offsets: readonly number[], steps: readonly number[], length: number) => void;

/** Walks a box in row-major order over several layouts at once, one innermost run at a time. */
export function forEachRun(shape: Shape, layouts: readonly Layout[], visit: RunVisitor): void {
  if (!shape.includes(0)) walk(dimensionsOf(shape, layouts), layouts, visit);
}

/** As `forEachRun`, in any order: where the innermost runs are very short, it goes across them. */
export function forEachLongRun(shape: Shape, layouts: readonly Layout[], visit: RunVisitor): void {
  if (!shape.includes(0)) walk(withLongRuns(dimensionsOf(shape, layouts)), layouts, visit);
}

function withLongRuns(dims: readonly Dimension[]): readonly Dimension[] {
  const [inner, outer] = [dims.at(-1)!, dims.at(-2)];
  return outer && inner.size <= MOST_TO_CROSS && outer.size > inner.size ? [...dims.slice(0, -2), inner, outer] : dims;
}

function walk(dimensions: readonly Dimension[], layouts: readonly Layout[], visit: RunVisitor): void {
  const [dims, run] = [dimensions.slice(0, -1), dimensions.at(-1)!];
  const offsets = layouts.map((layout) => layout.offset);
  const position = dims.map(() => 0);
  for (;;) {
    visit(offsets, run.steps, run.size);
    let axis = dims.length - 1;
    for (; axis >= 0; axis--) {
      const { size, steps } = dims[axis];
      const move = ++position[axis] < size ? 1 : 1 - size;
      for (let i = 0; i < offsets.length; i++) offsets[i] += move * steps[i];
      if (position[axis] < size) break;
      position[axis] = 0;
    }
    if (axis < 0) return;
  }
}

/** Copies a box of `shape` between two layouts, into a tensor that the caller allocated. */
export function copyBox(shape: Shape, target: Tensor, to: Layout, source: Tensor, from: Layout): void {
  const slots = slotsOf(source.dtype);
  const inSlots = ({ offset, strides }: Layout): Layout => ({
    offset: offset * slots,
    strides: [...strides.map((stride) => stride * slots), 1],
  });
  const [output, input] = [target.elements, source.elements];
  if (shape.includes(0)) return;
  const layouts = [inSlots(to), inSlots(from)];
  const dims = dimensionsOf([...shape, slots], layouts);
  if (fastLoops()?.copyBox(output, input, [layouts[0].offset, layouts[1].offset], dims)) return;
  walk(withLongRuns(dims), layouts, (offsets, steps, length) => {
    const [at, start, outputStep, inputStep] = [offsets[0], offsets[1], steps[0], steps[1]];
    if (outputStep === 1 && inputStep === 1) copySlots(output, at, input, start, length);
    else copyStepping(output, at, outputStep, input, start, inputStep, length);
  });
}

export const denseLayout = (shape: Shape): Layout => ({ offset: 0, strides: stridesOf(shape) });

/** Of dense operands whose shapes broadcast to `shape`. */
export const layoutsIn = (shape: Shape, operands: readonly Shape[]): Layout[] =>
  operands.map((operand) => ({ offset: 0, strides: broadcastStrides(operand, shape.length) }));

function isOneRun(shape: Shape, { strides }: Layout): boolean {
  for (let axis = shape.length - 1, dense = 1; axis >= 0; dense *= shape[axis--]) {
    if (shape[axis] !== 1 && strides[axis] !== dense) return false;
  }
  return true;
}

/** A new tensor of `shape` whose elements lie at `layout` in `source`. */
export function extractBox(source: Tensor, shape: Shape, layout: Layout): Tensor {
  if (isOneRun(shape, layout)) return extractRun(source, layout.offset, shape);
  const result = allocateToOverwrite(source.dtype, shape);
  copyBox(shape, result, denseLayout(shape), source, layout);
  return result;
}

export function transposed(source: Tensor, permutation: readonly number[]): Tensor {
  if (permutation.every((axis, i) => axis === i)) return source;
  const strides = stridesOf(source.shape);
  const shape = permutation.map((axis) => source.shape[axis]);
  return extractBox(source, shape, { offset: 0, strides: permutation.map((axis) => strides[axis]) });
}

export function broadcasted(source: Tensor, shape: Shape): Tensor {
  if (sameShape(source.shape, shape)) return source;
  return extractBox(source, shape, { offset: 0, strides: broadcastStrides(source.shape, shape.length) });
}

/** A new tensor of the consecutive elements of `source` that start at `from`. */
export function extractRun(source: Tensor, from: number, shape: Shape): Tensor {
  const slots = slotsOf(source.dtype);
  chargeElements(source.dtype, sizeOf(shape));
  return Tensor.wrap(
    source.dtype,
    shape,
    (source.elements as TypedArray).slice(from * slots, (from + sizeOf(shape)) * slots),
  );
}

/** More arguments than this could overflow the stack. */
const MAX_SPREAD = 1024;

/** A new tensor of all the elements of `parts`, one part after another. */
export function joinRuns(dtype: DType, shape: Shape, parts: readonly Tensor[]): Tensor {
  if (dtype === 'string' && parts.length <= MAX_SPREAD && sizeOf(shape) <= MAX_ARRAY_LENGTH) {
    chargeElements(dtype, sizeOf(shape));
    return Tensor.wrap(
      dtype,
      shape,
      ([] as Uint8Array[]).concat(...parts.map((part) => part.elements as Uint8Array[])),
    );
  }
  const result = Tensor.allocate(dtype, shape);
  for (let i = 0, at = 0; i < parts.length; at += parts[i++].size) copyRun(result, at, parts[i], 0, parts[i].size);
  return result;
}
