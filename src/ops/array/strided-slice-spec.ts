// What the operands and masks of a strided slice mean for each dimension of its input.
import { formatShape, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';

export interface SliceMasks {
  readonly begin_mask: number;
  readonly end_mask: number;
  readonly ellipsis_mask: number;
  readonly new_axis_mask: number;
  readonly shrink_axis_mask: number;
}

export interface StridedSlice {
  /** The result's shape: `sizes` with new axes added and shrunken ones dropped. */
  shape: number[];
  /** For each input dimension: the first index, the step, and how many are taken. */
  begin: number[];
  strides: number[];
  sizes: number[];
}

/** Each mask has a bit for each entry. */
const MAX_ENTRIES = 31;

/** The first index and the count of `from:to:stride` in a dimension. An undefined end is open. */
function resolveRange(length: number, from: number | undefined, to: number | undefined, stride: number): number[] {
  const [low, high] = stride > 0 ? [0, length] : [-1, length - 1];
  const clamp = (index: number): number => Math.min(Math.max(index < 0 ? index + length : index, low), high);
  const first = clamp(from ?? (stride > 0 ? -Infinity : Infinity));
  const last = clamp(to ?? (stride > 0 ? Infinity : -Infinity));
  return [first, Math.max(0, Math.ceil((last - first) / stride))];
}

/** For shape inference, dimensions may be -1 and `begin` and `end` null: the sizes that depend on them are then -1. */
export function resolveStridedSlice(
  shape: Shape,
  begin: readonly number[] | null,
  end: readonly number[] | null,
  strides: readonly number[],
  masks: SliceMasks,
): StridedSlice {
  const count = strides.length;
  if (count > MAX_ENTRIES || [begin, end].some((list) => list && list.length !== count)) {
    const lengths = [begin, end, strides].map((list) => list?.length ?? '?').join(', ');
    throw invalidArgument(
      `begin, end and strides must have one length, of at most ${MAX_ENTRIES}, but have ${lengths}`,
    );
  }
  if (masks.ellipsis_mask & (masks.ellipsis_mask - 1)) throw invalidArgument('a slice can have only one ellipsis');
  const has = (mask: number, entry: number): boolean => ((mask >> entry) & 1) === 1;
  const indexing = strides.filter((_, i) => !has(masks.ellipsis_mask | masks.new_axis_mask, i)).length;
  if (indexing > shape.length)
    throw invalidArgument(`${indexing} indices are too many for shape ${formatShape(shape)}`);

  const slice: StridedSlice = { shape: [], begin: [], strides: [], sizes: [] };
  const take = (first: number, stride: number, size: number, isKept = true): void => {
    slice.begin.push(size > 0 ? first : 0);
    slice.strides.push(size > 1 ? stride : 1);
    slice.sizes.push(size);
    if (isKept) slice.shape.push(size);
  };
  const takeWhole = (dimensions: number): void => {
    for (let i = 0; i < dimensions; i++) take(0, 1, shape[slice.sizes.length]);
  };
  strides.forEach((stride, i) => {
    const axis = slice.sizes.length;
    const length = shape[axis];
    if (has(masks.ellipsis_mask, i)) takeWhole(shape.length - indexing);
    else if (has(masks.new_axis_mask, i)) slice.shape.push(1);
    else if (stride === 0) throw invalidArgument(`strides[${i}] must not be 0`);
    else if (has(masks.shrink_axis_mask, i)) {
      const index = begin?.[i] ?? 0;
      if (length >= 0 && stride < 0) throw invalidArgument(`strides[${i}] must be positive for a single index`);
      if (begin && length >= 0 && (index < -length || index >= length)) {
        throw invalidArgument(`slice index ${index} is out of bounds for dimension ${axis} of ${formatShape(shape)}`);
      }
      take(index < 0 ? index + length : index, 1, 1, false);
    } else {
      const [openBegin, openEnd] = [has(masks.begin_mask, i), has(masks.end_mask, i)];
      const [first, size] = resolveRange(
        length,
        openBegin ? undefined : begin?.[i],
        openEnd ? undefined : end?.[i],
        stride,
      );
      take(first, stride, length >= 0 && (begin || openBegin) && (end || openEnd) ? size : -1);
    }
  });
  takeWhole(shape.length - slice.sizes.length);
  return slice;
}
