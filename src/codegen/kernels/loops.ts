// The loops of a nest: which part of each axis a patch covers, and the pointers that walk it.
import type { Builder } from '../builder.js';
import type { IntOperand, IntRegister } from '../ir.js';
import { furtherArgumentsOf, type Axis, type Nest, type Schedule } from './nest.js';

export const ELEMENT_BYTES = 4;
/** Elements in a cache line. */
export const LINE_ELEMENTS = 16;
export const LINE_BYTES = LINE_ELEMENTS * ELEMENT_BYTES;

/** Where the loops stand. */
export interface Cursor {
  /** For each slot; undefined for one that never moves. */
  readonly pointers: readonly (IntRegister | undefined)[];
  /** For each axis, the size of the current block. */
  readonly widths: readonly number[];
}

interface Range {
  readonly wholeBlocks: IntOperand;
  /** Which chunk of the axis this patch has; undefined where it has all of it. */
  readonly chunk?: IntRegister;
  readonly chunkCount: number;
}

const chunkCountOf = (axis: Axis, block: number, chunk: number): number =>
  Math.ceil(Math.ceil(axis.size / block) / chunk);

export const patchCountOf = (nest: Nest, { blocks, chunks }: Pick<Schedule, 'blocks' | 'chunks'>): number =>
  chunks.reduce((patches, chunk, i) => patches * chunkCountOf(nest.axes[i], blocks[i], chunk), 1);

/** Emits `body` for each patch of the running tile. */
export function forEachPatch(b: Builder, nest: Nest, schedule: Schedule, body: (patch: IntRegister) => void): void {
  const [patches, { tiles }] = [patchCountOf(nest, schedule), schedule];
  if (patches === tiles) return body(b.tile);
  const tile = nest.bands ? b.setInt(0) : b.tile;
  const startOf = (index: IntRegister): IntRegister => b.int('divide', b.int('multiply', index, patches), tiles);
  const [start, end] = [startOf(tile), startOf(b.int('add', tile, 1))];
  const patch = nest.isBackwards ? b.int('subtract', end, 1) : start;
  b.repeat(b.int('subtract', end, start), () => {
    body(patch);
    b.advance(patch, nest.isBackwards ? -1 : 1);
  });
}

/** Undefined for a slot that never moves. */
function firstPointer(b: Builder, nest: Nest, slot: number): IntRegister | undefined {
  const { axes, bands } = nest;
  if (bands?.scratchSlots.includes(slot))
    return b.int(
      'add',
      b.argument(slot),
      b.int('multiply', b.thread, b.argument(furtherArgumentsOf(nest).scratchStep)),
    );
  if (bands?.digits?.[slot]) {
    let [pointer, rest] = [b.argument(slot), b.tile];
    for (const { count, stride } of bands.digits[slot]) {
      if (stride)
        pointer = b.int('add', pointer, b.int('multiply', b.int('remainder', rest, count), stride * ELEMENT_BYTES));
      rest = b.int('divide', rest, count);
    }
    return pointer;
  }
  if (bands?.strides[slot])
    return b.int('add', b.argument(slot), b.int('multiply', b.tile, bands.strides[slot] * ELEMENT_BYTES));
  return axes.some((axis) => axis.strides[slot] !== 0) ? b.argument(slot) : undefined;
}

export class Loops {
  /** At the first element of this patch. */
  readonly start: Cursor;
  readonly #ranges: Range[];

  constructor(
    private readonly b: Builder,
    private readonly nest: Nest,
    private readonly schedule: Schedule,
    patch: IntRegister,
  ) {
    const pointers = Array.from({ length: nest.slotCount }, (_, slot) => firstPointer(b, nest, slot));
    this.start = { pointers, widths: nest.axes.map(() => 1) };
    this.#ranges = nest.axes.map((axis, i) => ({
      wholeBlocks: Math.floor(axis.size / schedule.blocks[i]),
      chunkCount: 1,
    }));
    let rest = patch;
    for (const i of schedule.patchOrder.toReversed()) {
      const chunkCount = chunkCountOf(nest.axes[i], schedule.blocks[i], schedule.chunks[i]);
      if (chunkCount === 1) continue;
      this.#ranges[i] = this.#enterChunk(i, b.int('remainder', rest, chunkCount), chunkCount);
      rest = b.int('divide', rest, chunkCount);
    }
  }

  #enterChunk(i: number, chunk: IntRegister, chunkCount: number): Range {
    const { b } = this;
    const [axis, block, blocksInChunk] = [this.nest.axes[i], this.schedule.blocks[i], this.schedule.chunks[i]];
    const firstBlock = b.int('multiply', chunk, blocksInChunk);
    axis.strides.forEach((stride, slot) => {
      if (stride !== 0)
        b.advance(this.start.pointers[slot]!, b.int('multiply', firstBlock, block * stride * ELEMENT_BYTES));
    });
    if (axis.size % (block * blocksInChunk) === 0) return { wholeBlocks: blocksInChunk, chunk, chunkCount };
    const remaining = b.int('subtract', b.setInt(Math.floor(axis.size / block)), firstBlock);
    return { wholeBlocks: b.int('min', remaining, blocksInChunk), chunk, chunkCount };
  }

  /** Emits the loops over axes `from` up to `to`, with one `body` for whole blocks and one for each kind of tail. */
  walk(from: number, to: number, cursor: Cursor, body: (cursor: Cursor) => void): void {
    if (from === to) return body(cursor);
    const { b } = this;
    const [{ size, strides }, block] = [this.nest.axes[from], this.schedule.blocks[from]];
    const { wholeBlocks, chunk, chunkCount } = this.#ranges[from];
    const tail = size % block;
    const moves = tail ? wholeBlocks !== 0 : wholeBlocks !== 1;
    const pointers = cursor.pointers.map((pointer, slot) =>
      moves && strides[slot] !== 0 ? b.setInt(pointer!) : pointer,
    );
    const inner = (width: number): void =>
      this.walk(from + 1, to, { pointers, widths: cursor.widths.with(from, width) }, body);
    b.repeat(wholeBlocks, () => {
      inner(block);
      if (moves) strides.forEach((stride, slot) => b.advance(pointers[slot]!, block * stride * ELEMENT_BYTES));
    });
    if (tail && chunk) b.branch(chunk, 'equal', chunkCount - 1, () => inner(tail));
    else if (tail) inner(tail);
  }
}
