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
  let value = b.load(address, 2);
  for (let distance = 2; distance < b.target.lanes; distance *= 2) value = b.exchange(value, value, distance, 'low');
  return value;
}

export const wordAt = (b: Builder, list: IntRegister, index: IntRegister): Address =>
  at(stepped(b, list, index, WORD_BYTES));
