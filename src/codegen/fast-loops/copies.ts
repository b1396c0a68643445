// Copies rows of words, `piece` of them at a time. Steps are in bytes.
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target } from '../ir.js';
import { piecesOf, shareOf, stepped, walk, whenWithin, WORD_BYTES, type Series } from './pieces.js';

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
  const series: Series[] = [
    [stepped(b, output, first, rowBytes), rowBytes],
    [stepped(b, indices, first, WORD_BYTES), WORD_BYTES],
  ];
  walk(b, count, series, (to, index) => {
    const row = b.loadInt(at(index));
    const clear = (): void => forEachPiece((offset) => b.store(at(to, 0, offset), b.words(0), piece));
    b.branch(row, 'less', 0, clear, () =>
      b.branch(row, 'less', limit, () => copy(to, stepped(b, input, row, rowBytes))),
    );
  });
  return b.finish();
}

/** Each tile goes through all the indices for some of the target's rows, so the last of two that are equal wins. */
export function scatteringKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [output, input, indices, rowBytes, indexCount, limit, inTile] = b.arguments(7);
  const copy = rowCopier(b, rowBytes, piece);
  const { first, count } = shareOf(b, limit, inTile);
  const own = stepped(b, output, first, rowBytes);
  const series: Series[] = [
    [input, rowBytes],
    [indices, WORD_BYTES],
  ];
  walk(b, indexCount, series, (from, index) => {
    const row = b.int('subtract', b.loadInt(at(index)), first);
    whenWithin(b, row, count, () => copy(stepped(b, own, row, rowBytes), from));
  });
  return b.finish();
}

/** Rows on two axes, of which the tiles share out the outer. */
export function boxKernel(target: Target, piece: number): KernelCode {
  const b = new Builder(target);
  const [output, input, rowBytes, inTile, outer, outerTo, outerFrom, inner, innerTo, innerFrom] = b.arguments(10);
  const copy = rowCopier(b, rowBytes, piece);
  const { first, count } = shareOf(b, outer, inTile);
  const slabs: Series[] = [
    [stepped(b, output, first, outerTo), outerTo],
    [stepped(b, input, first, outerFrom), outerFrom],
  ];
  walk(b, count, slabs, (to, from) => {
    const rows: Series[] = [
      [to, innerTo],
      [from, innerFrom],
    ];
    walk(b, inner, rows, copy);
  });
  return b.finish();
}
