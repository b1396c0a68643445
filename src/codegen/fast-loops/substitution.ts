// Triangular solves and Cholesky's factorization, a row after another. They compute in float64, whatever they read.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { DOUBLE_BYTES, Floats, shareOf, stepped, walk, WORD_BYTES, type Series } from './pieces.js';

/** Four differences stay in registers, which is enough to hide how long each subtraction takes. */
export const mostSolvedColumns = ({ lanes }: Target): number => 2 * lanes;

/** Of a factor's scratch. A piece may reach past the last column, and an odd number of vectors spreads rows over a cache. */
export const factorRowBytes = (target: Target, size: number): number =>
  (Math.ceil((2 * (size + mostSolvedColumns(target))) / target.lanes) | 1) * target.lanes * WORD_BYTES;

/** Where a job's solution, right side and matrix start. */
export const JOB_WORDS = 3;

function subtractMultiple(
  b: Builder,
  rests: readonly VectorRegister[],
  factor: VectorRegister,
  row: IntRegister,
  inVector: number,
): void {
  rests.forEach((rest, i) => {
    const solved = b.load(at(row, i * inVector * DOUBLE_BYTES), 2 * inVector);
    b.binary('subtractDouble', rest, b.binary('multiplyDouble', factor, solved), rest);
  });
}

/**
 * Each job solves `piece` columns of one system. A tile has `inTile` jobs, and each thread a piece of scratch for every
 * row.
 */
export function substitutionKernel(
  target: Target,
  bytes: number,
  piece: number,
  isUpper: boolean,
  divides: boolean,
): KernelCode {
  const b = new Builder(target);
  const [solutions, sides, matrices, jobs, scratch, size, rowBytes, down, across, total, inTile] = b.arguments(11);
  const [floats, doubles] = [new Floats(b, bytes), new Floats(b, DOUBLE_BYTES)];
  const [inVector, pieceBytes] = [Math.min(piece, target.lanes / 2), piece * DOUBLE_BYTES];
  const kept = stepped(b, scratch, b.int('multiply', b.thread, size), pieceBytes);
  const { first, count } = shareOf(b, total, inTile);
  const jobBytes = JOB_WORDS * WORD_BYTES;
  walk(b, count, [[stepped(b, jobs, first, jobBytes), jobBytes]], (job) => {
    const [solution, rhs, matrix] = [solutions, sides, matrices].map((array, i) =>
      stepped(b, array, b.loadInt(at(job, i * WORD_BYTES)), bytes),
    );
    walk(b, size, [[b.setInt(0), 1]], (done) => {
      const row = isUpper ? b.int('subtract', b.int('subtract', size, 1), done) : done;
      const solved = isUpper ? b.int('add', row, 1) : b.setInt(0);
      const [factors, given] = [stepped(b, matrix, row, down), stepped(b, rhs, row, rowBytes)];
      const rests = range(piece / inVector).map((i) => floats.load(at(given, i * inVector * bytes), inVector));
      const earlier: Series[] = [
        [stepped(b, factors, solved, across), across],
        [stepped(b, kept, solved, pieceBytes), pieceBytes],
      ];
      walk(b, done, earlier, (factor, from) =>
        subtractMultiple(b, rests, floats.broadcast(at(factor)), from, inVector),
      );
      const pivot = divides && floats.broadcast(at(stepped(b, factors, row, across)));
      const [near, far] = [stepped(b, kept, row, pieceBytes), stepped(b, solution, row, rowBytes)];
      rests.forEach((rest, i) => {
        const value = pivot ? b.binary('divideDouble', rest, pivot) : rest;
        doubles.store(at(near, i * inVector * DOUBLE_BYTES), value, inVector);
        floats.store(at(far, i * inVector * bytes), value, inVector);
      });
    });
  });
  return { ...b.finish(), keepsSubnormals: true };
}

/**
 * Takes `steps` more columns of each lower factor, once `done` are known. A tile has `inTile` matrices, and scratch for
 * one factor's transpose. A row of that starts with a whole vector, and nothing depends on what is left of the diagonal.
 */
export function choleskyKernel(target: Target, bytes: number): KernelCode {
  const b = new Builder(target);
  const [factors, matrices, scratch, size, keptRowBytes, done, steps, total, inTile] = b.arguments(9);
  const [floats, doubles] = [new Floats(b, bytes), new Floats(b, DOUBLE_BYTES)];
  const [inVector, piece] = [target.lanes / 2, mostSolvedColumns(target)];
  const rowBytes = b.int('multiply', size, bytes);
  const matrixBytes = b.int('multiply', size, rowBytes);
  const kept = stepped(b, scratch, b.int('multiply', b.tile, size), keptRowBytes);
  const { first, count } = shareOf(b, total, inTile);
  const eachMatrix = [factors, matrices].map((array): Series => [stepped(b, array, first, matrixBytes), matrixBytes]);
  walk(b, count, eachMatrix, (factor, matrix) =>
    walk(b, steps, [[done, 1]], (j) => {
      const start = b.int('subtract', j, b.int('remainder', j, inVector));
      const length = b.int('subtract', size, start);
      const [top, column] = [start, j].map((index) => stepped(b, kept, index, DOUBLE_BYTES));
      const [row, diagonal] = [top, column].map((place) => stepped(b, place, j, keptRowBytes));
      const down = (from: IntRegister): Series => [from, keptRowBytes];
      const countOf = (width: number): IntRegister => b.int('divide', b.int('add', length, width - 1), width);

      const given: Series = [stepped(b, stepped(b, matrix, start, rowBytes), j, bytes), rowBytes];
      walk(b, length, [given, [row, DOUBLE_BYTES]], (from, to) => doubles.store(at(to), floats.load(at(from), 1), 1));

      const pieces = [top, row].map((place): Series => [place, piece * DOUBLE_BYTES]);
      walk(b, countOf(piece), pieces, (above, own) => {
        const places = range(piece / inVector).map((i) => at(own, i * inVector * DOUBLE_BYTES));
        const rests = places.map((place) => b.load(place));
        walk(b, j, [down(column), down(above)], (multiple, from) =>
          subtractMultiple(b, rests, doubles.broadcast(at(multiple)), from, inVector),
        );
        places.forEach((place, i) => b.store(place, rests[i]));
      });

      const pivot = b.unary('sqrtDouble', doubles.broadcast(at(diagonal)));
      walk(b, countOf(inVector), [[row, inVector * DOUBLE_BYTES]], (place) =>
        b.store(at(place), b.binary('divideDouble', b.load(at(place)), pivot)),
      );
      doubles.store(at(diagonal), pivot, 1);
      walk(b, b.int('add', j, 1), [down(column), [stepped(b, factor, j, rowBytes), bytes]], (from, to) =>
        floats.store(at(to), doubles.load(at(from), 1), 1),
      );
    }),
  );
  return { ...b.finish(), keepsSubnormals: true };
}
