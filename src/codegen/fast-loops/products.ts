// A float64 matrix product, whose terms are each rounded and added in order.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { KernelCode, Target } from '../ir.js';
import { broadcastDouble, DOUBLE_BYTES, piecesOf, shareOf, stepped } from './pieces.js';

export const MOST_ROWS = 4;

/** The sums of a block take half of the registers. */
export const mostProductColumns = ({ lanes, vectorRegisters }: Target): number =>
  ((lanes / 2) * vectorRegisters) / 2 / MOST_ROWS;

/**
 * Sums blocks of `height` rows and `piece` columns. A tile takes `inTile` blocks of rows, of which the last of all may
 * overlap the one before. Only in the left factor may a row's elements lie apart.
 */
export function productKernel(target: Target, height: number, piece: number): KernelCode {
  const b = new Builder(target);
  const [sums, left, right, rowBytes, leftRow, leftStep, rightRow, rows, depth, inTile] = b.arguments(10);
  const inVector = Math.min(piece, target.lanes / 2);
  const offsets = range(piece / inVector).map((i) => i * inVector * DOUBLE_BYTES);
  const lastRow = b.int('subtract', rows, height);
  const { first, count } = shareOf(b, b.int('divide', b.int('add', rows, height - 1), height), inTile);
  const forEachPiece = piecesOf(b, rowBytes, piece * DOUBLE_BYTES);
  forEachPiece((column) => {
    const block = b.setInt(first);
    b.repeat(count, () => {
      const row = b.int('min', b.int('multiply', block, height), lastRow);
      const totals = range(height).map(() => offsets.map(() => b.unary('move', b.words(0))));
      const lefts = range(height).map((i) => stepped(b, left, b.int('add', row, i), leftRow));
      const columns = b.int('add', right, column);
      b.repeat(depth, () => {
        const factors = offsets.map((offset) => b.load(at(columns, offset), 2 * inVector));
        lefts.forEach((pointer, i) => {
          const x = broadcastDouble(b, at(pointer));
          totals[i].forEach((sum, j) => b.binary('addDouble', sum, b.binary('multiplyDouble', x, factors[j]), sum));
          b.advance(pointer, leftStep);
        });
        b.advance(columns, rightRow);
      });
      const to = stepped(b, b.int('add', sums, column), row, rowBytes);
      for (const own of totals) {
        own.forEach((sum, j) => b.store(at(to, offsets[j]), sum, 2 * inVector));
        b.advance(to, rowBytes);
      }
      b.advance(block, 1);
    });
  });
  return { ...b.finish(), keepsSubnormals: true };
}
