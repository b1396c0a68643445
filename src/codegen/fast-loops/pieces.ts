// What kernels share whose sizes are arguments.
import { at, type Builder } from '../builder.js';
import type { Address, IntOperand, IntRegister, VectorRegister } from '../ir.js';

export const [WORD_BYTES, DOUBLE_BYTES] = [4, 8];

/** The greatest power of two that is no more than either. */
export const pieceOf = (width: number, most: number): number => 2 ** Math.floor(Math.log2(Math.min(width, most)));

/** The items of this tile, where each but the last has `inTile` of them. */
export function shareOf(
  b: Builder,
  total: IntRegister,
  inTile: IntRegister,
): { first: IntRegister; count: IntRegister } {
  const first = b.int('multiply', b.tile, inTile);
  return { first, count: b.int('min', inTile, b.int('subtract', total, first)) };
}

/** `base` moved on by `count` steps. */
export const stepped = (b: Builder, base: IntRegister, count: IntRegister, step: IntOperand): IntRegister =>
  b.int('add', base, b.int('multiply', count, step));

export function whenWithin(b: Builder, index: IntRegister, limit: IntRegister, body: () => void): void {
  b.branch(index, 'greaterOrEqual', 0, () => b.branch(index, 'less', limit, body));
}

/** Covers a row with pieces that are no longer than it. The last one ends with the row, and may overlap another. */
export function piecesOf(
  b: Builder,
  rowBytes: IntRegister,
  pieceBytes: number,
): (visit: (offset: IntRegister) => void) => void {
  const last = b.int('subtract', rowBytes, pieceBytes);
  const others = b.int('divide', b.int('subtract', rowBytes, 1), pieceBytes);
  return (visit) => {
    const offset = b.setInt(0);
    b.repeat(others, () => {
      visit(offset);
      b.advance(offset, pieceBytes);
    });
    visit(last);
  };
}

export function broadcastDouble(b: Builder, address: Address): VectorRegister {
  return b.exchange(b.broadcast(address), b.broadcast({ ...address, offset: address.offset + WORD_BYTES }), 1, 'low');
}

export const wordAt = (b: Builder, list: IntRegister, index: IntRegister): Address =>
  at(stepped(b, list, index, WORD_BYTES));

/** Floats of one width in memory, which are doubles in registers. */
export class Floats {
  constructor(
    private readonly b: Builder,
    private readonly bytes: number,
  ) {}

  load(address: Address, count: number): VectorRegister {
    return this.#converted('widen', this.b.load(address, (count * this.bytes) / WORD_BYTES));
  }

  broadcast(address: Address): VectorRegister {
    const { b } = this;
    return this.bytes === DOUBLE_BYTES ? broadcastDouble(b, address) : b.unary('widen', b.broadcast(address));
  }

  store(address: Address, value: VectorRegister, count: number): void {
    this.b.store(address, this.#converted('narrow', value), (count * this.bytes) / WORD_BYTES);
  }

  #converted(how: 'widen' | 'narrow', value: VectorRegister): VectorRegister {
    return this.bytes === DOUBLE_BYTES ? value : this.b.unary(how, value);
  }
}

/** Where a series of rows or elements starts, and the bytes from each to the next. */
export type Series = readonly [first: IntRegister, step: IntOperand];

/** Calls `visit` `count` times, with a place in each series. */
export function walk(
  b: Builder,
  count: IntOperand,
  series: readonly Series[],
  visit: (...places: IntRegister[]) => void,
): void {
  const places = series.map(([first]) => b.setInt(first));
  b.repeat(count, () => {
    visit(...places);
    series.forEach(([, step], i) => b.advance(places[i], step));
  });
}
