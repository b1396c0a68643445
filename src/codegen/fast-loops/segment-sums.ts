// Sums runs of float32 rows in float64, `piece` columns at a time, and divides each sum once.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { KernelCode, Target } from '../ir.js';
import { broadcastDouble, DOUBLE_BYTES, piecesOf, shareOf, stepped, whenWithin, WORD_BYTES, wordAt } from './pieces.js';

/** Eight sums stay in registers. */
export const mostSummedColumns = ({ lanes }: Target): number => 4 * lanes;

/** Segment s takes the entries from `starts[s]` up to `starts[s + 1]`. An entry is a row, or if `isIndexed` names one. */
export function segmentSumKernel(target: Target, piece: number, isIndexed: boolean): KernelCode {
  const b = new Builder(target);
  const [sums, values, starts, divisors, indices, rowBytes, segments, limit, inTile] = b.arguments(9);
  const forEachPiece = piecesOf(b, rowBytes, piece * WORD_BYTES);
  const inVector = Math.min(piece, target.lanes / 2);
  const offsets = range(piece / inVector).map((i) => i * inVector * WORD_BYTES);
  const { first: segment, count } = shareOf(b, segments, inTile);
  b.repeat(count, () => {
    const bounds = wordAt(b, starts, segment);
    const start = b.loadInt(bounds);
    const length = b.int('subtract', b.loadInt(at(bounds.base, WORD_BYTES)), start);
    b.branch(length, 'notEqual', 0, () => {
      const divisor = broadcastDouble(b, at(stepped(b, divisors, segment, DOUBLE_BYTES)));
      forEachPiece((column) => {
        const totals = offsets.map(() => b.unary('move', b.words(0)));
        const [entry, columns] = [b.setInt(start), b.int('add', values, column)];
        b.repeat(length, () => {
          const row = isIndexed ? b.loadInt(wordAt(b, indices, entry)) : entry;
          whenWithin(b, row, limit, () => {
            const from = stepped(b, columns, row, rowBytes);
            totals.forEach((total, i) =>
              b.binary('addDouble', total, b.unary('widen', b.load(at(from, offsets[i]), inVector)), total),
            );
          });
          b.advance(entry, 1);
        });
        const to = stepped(b, b.int('add', sums, column), segment, rowBytes);
        totals.forEach((total, i) =>
          b.store(at(to, offsets[i]), b.unary('narrow', b.binary('divideDouble', total, divisor)), inVector),
        );
      });
    });
    b.advance(segment, 1);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
