// Parts of a tensor: how a partitioned variable is saved and restored.
import { formatShape, type Shape } from '../../core/shape.js';
import { internal, invalidArgument } from '../../core/status.js';
import { byteString, encodeText } from '../../core/text.js';
import { createMessage } from '../../proto/codec.js';
import type { TensorSliceProto } from '../../proto/generated/messages.js';

/** A range of one dimension. The length -1 means all of it. */
export interface Extent {
  readonly start: number;
  readonly length: number;
}

export type Slice = readonly Extent[];

/** A slice, with the shape of the tensor that it is part of. */
export interface SliceSpec {
  readonly shape: Shape;
  readonly slice: Slice;
}

const ALL: Extent = { start: 0, length: -1 };

export const wholeSlice = (shape: Shape): Slice => shape.map(() => ALL);
export const isWhole = (slice: Slice): boolean => slice.every(({ length }) => length < 0);

/** The same slice with every length written out. */
export function boundSlice({ shape, slice }: SliceSpec): Slice {
  const bound = slice.map((extent, i) => (extent.length < 0 ? { start: 0, length: shape[i] } : extent));
  if (slice.length !== shape.length || bound.some(({ start, length }, i) => start < 0 || start + length > shape[i])) {
    const text = slice.map(({ start, length }) => (length < 0 ? '-' : `${start},${length}`)).join(':');
    // The code is TensorFlow's.
    throw internal(`the slice '${text}' does not lie within the shape ${formatShape(shape)}`);
  }
  return bound;
}

export const shapeOfSlice = (spec: SliceSpec): Shape => boundSlice(spec).map(({ length }) => length);

/** What two bound slices share; undefined where that is nothing. */
export function intersect(a: Slice, b: Slice): Slice | undefined {
  const shared = a.map((extent, i) => {
    const start = Math.max(extent.start, b[i].start);
    return { start, length: Math.min(extent.start + extent.length, b[i].start + b[i].length) - start };
  });
  return shared.every(({ length }) => length > 0) ? shared : undefined;
}

/** Parses what the save and restore ops take, such as `4 5 0,2:-`. The empty text stands for a whole tensor. */
export function parseSliceSpec(text: string): SliceSpec | undefined {
  if (!text) return undefined;
  const match = /^((?:\d+ )+)((?:-|\d+,[1-9]\d*)(?::(?:-|\d+,[1-9]\d*))*)$/.exec(text);
  if (!match) throw invalidArgument(`'${text}' is not a shape and a slice, such as '4 5 0,2:-'`);
  const slice = match[2].split(':').map((extent) => {
    const [start, length] = extent.split(',').map(Number);
    return extent === '-' ? ALL : { start, length };
  });
  const spec = { shape: match[1].trim().split(' ').map(Number), slice };
  boundSlice(spec);
  return spec;
}

export const sliceFromProto = (proto: TensorSliceProto): Slice =>
  proto.extent.map(({ start, hasLength }) => ({ start: Number(start), length: Number(hasLength.value ?? -1) }));

export function sliceToProto(slice: Slice): TensorSliceProto {
  const extent = slice.map(({ start, length }) =>
    length < 0 ? {} : { start: BigInt(start), hasLength: { case: 'length' as const, value: BigInt(length) } },
  );
  return createMessage('TensorSliceProto', { extent });
}

/** A signed number whose bytes sort as it does: one set bit for each byte, then the two's complement. */
function orderedNumber(number: number): string {
  const value = BigInt(number);
  let length = 1n;
  while ((value < 0 ? ~value : value) >> (7n * length - 1n)) length++;
  const code = BigInt.asUintN(Number(8n * length), value) ^ (((1n << length) - 1n) << (7n * length));
  let text = '';
  for (let shift = 8n * (length - 1n); shift >= 0; shift -= 8n)
    text += String.fromCharCode(Number((code >> shift) & 255n));
  return text;
}

export const tableKey = (name: string): string => byteString(encodeText(name));

/** The table key under which one slice of a tensor is kept. It starts with a zero, as no name does. */
export function sliceKey(name: string, slice: Slice): string {
  const rank = slice.length ? String.fromCharCode(1, slice.length) : '\0';
  const extents = slice.map(({ start, length }) => orderedNumber(start) + orderedNumber(length));
  return `\0${tableKey(name).replaceAll('\0', '\0\xff')}\0\x01${rank}${extents.join('')}`;
}
