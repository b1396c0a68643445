// A float64 matrix product, whose terms are each rounded and added in order.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { broadcastDouble, DOUBLE_BYTES, stepped, walk } from './pieces.js';

export const MOST_ROWS = 4;

/** The sums of a block take half of the registers. */
export const mostProductColumns = ({ lanes, vectorRegisters }: Target, height: number): number =>
  ((lanes / 2) * vectorRegisters) / 2 / height;

export interface ProductPlan {
  /** The rows and columns of a block. The last block each way may overlap the one before. */
  readonly height: number;
  readonly piece: number;
  /** Whether a piece of the right factor is first copied to the thread's scratch, where its rows are adjacent. */
  readonly packs: boolean;
}

/**
 * Sums blocks. Each way, tile t takes up to `taken` of them from `t * skipped` on. Only in the left factor may a row's
 * elements lie apart.
 */
export function productKernel(target: Target, { height, piece, packs }: ProductPlan): KernelCode {
  const b = new Builder(target);
  const [sums, left, right, scratch, rowBytes, leftRow, leftStep, rightRow, rows, depth, ...shares] = b.arguments(14);
  const [inVector, pieceBytes] = [Math.min(piece, target.lanes / 2), piece * DOUBLE_BYTES];
  const offsets = range(piece / inVector).map((i) => i * inVector * DOUBLE_BYTES);
  const loadPiece = (from: IntRegister): VectorRegister[] =>
    offsets.map((offset) => b.load(at(from, offset), 2 * inVector));

  function forEachBlock(
    total: IntRegister,
    size: number,
    share: IntRegister[],
    visit: (start: IntRegister) => void,
  ): void {
    const [skipped, taken] = share;
    const block = b.int('multiply', b.tile, skipped);
    const blocks = b.int('divide', b.int('add', total, size - 1), size);
    b.repeat(b.int('min', taken, b.int('subtract', blocks, block)), () => {
      visit(b.int('min', b.int('multiply', block, size), b.int('subtract', total, size)));
      b.advance(block, 1);
    });
  }

  forEachBlock(rowBytes, pieceBytes, shares.slice(2), (column) => {
    const source = b.int('add', right, column);
    const panel = packs ? stepped(b, scratch, b.int('multiply', b.thread, depth), pieceBytes) : source;
    if (packs) {
      walk(
        b,
        depth,
        [
          [panel, pieceBytes],
          [source, rightRow],
        ],
        (to, from) => loadPiece(from).forEach((factor, j) => b.store(at(to, offsets[j]), factor, 2 * inVector)),
      );
    }
    forEachBlock(rows, height, shares.slice(0, 2), (row) => {
      const totals = range(height).map(() => offsets.map(() => b.unary('move', b.words(0))));
      const lefts = range(height).map((i) => stepped(b, left, b.int('add', row, i), leftRow));
      const columns = b.setInt(panel);
      b.repeat(depth, () => {
        const factors = height > 1 ? loadPiece(columns) : [];
        lefts.forEach((pointer, i) => {
          const x = broadcastDouble(b, at(pointer));
          totals[i].forEach((sum, j) => {
            const factor = factors[j] ?? b.load(at(columns, offsets[j]), 2 * inVector);
            b.binary('addDouble', sum, b.binary('multiplyDouble', x, factor), sum);
          });
          b.advance(pointer, leftStep);
        });
        b.advance(columns, packs ? pieceBytes : rightRow);
      });
      const to = stepped(b, b.int('add', sums, column), row, rowBytes);
      for (const own of totals) {
        own.forEach((sum, j) => b.store(at(to, offsets[j]), sum, 2 * inVector));
        b.advance(to, rowBytes);
      }
    });
  });
  return { ...b.finish(), keepsSubnormals: true };
}
