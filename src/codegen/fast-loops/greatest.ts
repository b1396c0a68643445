// Where the first of the greatest floats lies in each row. A NaN wins only in the first place.
import { at, Builder } from '../builder.js';
import type { KernelCode, Target } from '../ir.js';
import { foldLanes } from '../kernels/lane-ops.js';
import { piecesOf, shareOf, stepped, WORD_BYTES, wordAt } from './pieces.js';

/** `places` counts from zero, and is as long as a row. */
export function greatestKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [winners, values, places, rowBytes, rows, inTile] = b.arguments(6);
  const forEachPiece = piecesOf(b, rowBytes, piece * WORD_BYTES);
  const { first: row, count } = shareOf(b, rows, inTile);
  const nowhere = b.words(2 ** 31 - 1);
  b.repeat(count, () => {
    const from = stepped(b, values, row, rowBytes);
    const most = b.broadcast(at(from));
    forEachPiece((offset) => b.binary('max', b.load(at(from, 0, offset), piece), most, most));
    // Each lane comes to hold the greatest of all.
    for (let distance = 1; distance < piece; distance *= 2)
      b.binary('max', b.exchange(most, most, distance, 'low'), b.exchange(most, most, distance, 'high'), most);
    const winner = b.unary('move', nowhere);
    forEachPiece((offset) => {
      const wins = b.binary('equal', b.load(at(from, 0, offset), piece), most);
      b.binary('minInt', winner, b.select(wins, b.load(at(places, 0, offset), piece), nowhere), winner);
    });
    const place = foldLanes(b, 'minimumInt', winner, piece);
    b.store(wordAt(b, winners, row), b.binary('and', place, b.binary('equal', most, most)), 1);
    b.advance(row, 1);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
