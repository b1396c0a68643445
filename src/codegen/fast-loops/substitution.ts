// Solves a triangular system in float64, a row after another.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { KernelCode, Target } from '../ir.js';
import { broadcastDouble, DOUBLE_BYTES, shareOf, stepped } from './pieces.js';

/** Eight differences stay in registers. */
export const mostSolvedColumns = ({ lanes }: Target): number => 4 * lanes;

/**
 * Takes `steps` more rows, once `done` are solved: from the top, or for an upper triangle from the bottom. A tile has
 * `inTile` pieces of columns. The last of all may overlap the one before, and then writes the same numbers again.
 */
export function substitutionKernel(target: Target, piece: number, isUpper: boolean, divides: boolean): KernelCode {
  const b = new Builder(target);
  const [solution, rhs, matrix, size, rowBytes, done, steps, pieces, inTile] = b.arguments(9);
  const inVector = Math.min(piece, target.lanes / 2);
  const offsets = range(piece / inVector).map((i) => i * inVector * DOUBLE_BYTES);
  const { first, count } = shareOf(b, pieces, inTile);
  b.repeat(count, () => {
    const column = b.int(
      'min',
      b.int('multiply', first, piece * DOUBLE_BYTES),
      b.int('subtract', rowBytes, piece * DOUBLE_BYTES),
    );
    const [columns, step] = [b.int('add', solution, column), b.setInt(done)];
    b.repeat(steps, () => {
      const row = isUpper ? b.int('subtract', b.int('subtract', size, 1), step) : step;
      const solved = isUpper ? b.int('add', row, 1) : b.setInt(0);
      const factors = stepped(b, matrix, b.int('multiply', row, size), DOUBLE_BYTES);
      const given = stepped(b, b.int('add', rhs, column), row, rowBytes);
      const rests = offsets.map((offset) => b.load(at(given, offset), 2 * inVector));
      const [factor, from] = [stepped(b, factors, solved, DOUBLE_BYTES), stepped(b, columns, solved, rowBytes)];
      b.repeat(step, () => {
        const x = broadcastDouble(b, at(factor));
        rests.forEach((rest, i) =>
          b.binary(
            'subtractDouble',
            rest,
            b.binary('multiplyDouble', x, b.load(at(from, offsets[i]), 2 * inVector)),
            rest,
          ),
        );
        b.advance(factor, DOUBLE_BYTES);
        b.advance(from, rowBytes);
      });
      const pivot = divides && broadcastDouble(b, at(stepped(b, factors, row, DOUBLE_BYTES)));
      const to = stepped(b, columns, row, rowBytes);
      rests.forEach((rest, i) =>
        b.store(at(to, offsets[i]), pivot ? b.binary('divideDouble', rest, pivot) : rest, 2 * inVector),
      );
      b.advance(step, 1);
    });
    b.advance(first, 1);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
