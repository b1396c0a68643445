// Copies rows of words, `piece` of them at a time. Steps are in bytes.
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target } from '../ir.js';
import { piecesOf, shareOf, stepped, whenWithin, WORD_BYTES, wordAt } from './pieces.js';

function rowCopier(b: Builder, rowBytes: IntRegister, piece: number): (to: IntRegister, from: IntRegister) => void {
  const forEachPiece = piecesOf(b, rowBytes, piece * WORD_BYTES);
  return (to, from) => forEachPiece((offset) => b.store(at(to, 0, offset), b.load(at(from, 0, offset), piece), piece));
}

/** Each tile fills some of the target's rows. A negative index gives zeros. */
export function gatheringKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [output, input, indices, rowBytes, indexCount, limit, inTile] = b.arguments(7);
  const copy = rowCopier(b, rowBytes, piece);
  const forEachPiece = piecesOf(b, rowBytes, piece * WORD_BYTES);
  const { first, count } = shareOf(b, indexCount, inTile);
  const [to, index] = [stepped(b, output, first, rowBytes), wordAt(b, indices, first)];
  b.repeat(count, () => {
    const row = b.loadInt(index);
    const clear = (): void => forEachPiece((offset) => b.store(at(to, 0, offset), b.words(0), piece));
    b.branch(row, 'less', 0, clear, () =>
      b.branch(row, 'less', limit, () => copy(to, stepped(b, input, row, rowBytes))),
    );
    b.advance(to, rowBytes);
    b.advance(index.base, WORD_BYTES);
  });
  return b.finish();
}

/** Each tile goes through all the indices for some of the target's rows, so the last of two that are equal wins. */
export function scatteringKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [output, from, index, rowBytes, indexCount, limit, inTile] = b.arguments(7);
  const copy = rowCopier(b, rowBytes, piece);
  const { first, count } = shareOf(b, limit, inTile);
  const own = stepped(b, output, first, rowBytes);
  b.repeat(indexCount, () => {
    const row = b.int('subtract', b.loadInt(at(index)), first);
    whenWithin(b, row, count, () => copy(stepped(b, own, row, rowBytes), from));
    b.advance(from, rowBytes);
    b.advance(index, WORD_BYTES);
  });
  return b.finish();
}

/** Rows on two axes, of which the tiles share out the outer. */
export function boxKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [output, input, rowBytes, inTile, outer, outerTo, outerFrom, inner, innerTo, innerFrom] = b.arguments(10);
  const copy = rowCopier(b, rowBytes, piece);
  const { first, count } = shareOf(b, outer, inTile);
  const [slabTo, slabFrom] = [stepped(b, output, first, outerTo), stepped(b, input, first, outerFrom)];
  b.repeat(count, () => {
    const [to, from] = [b.setInt(slabTo), b.setInt(slabFrom)];
    b.repeat(inner, () => {
      copy(to, from);
      b.advance(to, innerTo);
      b.advance(from, innerFrom);
    });
    b.advance(slabTo, outerTo);
    b.advance(slabFrom, outerFrom);
  });
  return b.finish();
}
