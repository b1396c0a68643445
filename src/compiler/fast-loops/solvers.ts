// Deals out a batch of triangular systems, or of factorizations, to tiles and to calls.
import { DOUBLE_BYTES, pieceOf } from '../../codegen/fast-loops/pieces.js';
import {
  choleskyKernel,
  factorRowBytes,
  JOB_WORDS,
  mostSolvedColumns,
  substitutionKernel,
} from '../../codegen/fast-loops/substitution.js';
import type { FloatArray } from '../../core/dtype.js';
import type { Systems } from '../../core/fast-loops.js';
import { checkDeadline } from '../../core/meter.js';
import { temporaryArray } from '../../core/temporaries.js';
import { holdsWords, WORK, type LoopRunner } from './runner.js';

/** With fewer, JavaScript has finished before a foreign call is set up. */
const LEAST_TERMS = 2048;
/** The deadline is looked at after about so many. */
const TERMS_IN_CALL = 2 ** 28;

const areAlike = (first: FloatArray, ...others: FloatArray[]): boolean =>
  holdsWords(first) && others.every((array) => array.constructor === first.constructor && holdsWords(array));

/** Undefined if one would leave its arrays. A system's last piece may overlap another, and writes the same numbers. */
function jobsOf(
  { size, columns, pairs }: Systems,
  piece: number,
  [solutions, rhs, matrices]: readonly FloatArray[],
): Int32Array | undefined {
  const [count, area] = [pairs.length / 2, size * columns];
  if (count * area > solutions.length) return undefined;
  const jobs = temporaryArray(Int32Array, JOB_WORDS * count * Math.ceil(columns / piece));
  for (let system = 0, at = 0; system < count; system++) {
    const [matrix, side] = [pairs[2 * system] * size * size, pairs[2 * system + 1] * area];
    if (!(matrix >= 0 && matrix + size * size <= matrices.length && side >= 0 && side + area <= rhs.length))
      return undefined;
    for (let first = 0; first < columns; first += piece) {
      const column = Math.min(first, columns - piece);
      jobs[at++] = system * area + column;
      jobs[at++] = side + column;
      jobs[at++] = matrix;
    }
  }
  return jobs;
}

export function solveTriangular(
  runner: LoopRunner,
  solutions: FloatArray,
  rhs: FloatArray,
  matrices: FloatArray,
  systems: Systems,
): boolean {
  const { size, columns, triangle, isTransposed } = systems;
  const [arrays, bytes, terms] = [[solutions, rhs, matrices], rhs.BYTES_PER_ELEMENT, solutions.length * size];
  if (terms < LEAST_TERMS || !areAlike(solutions, rhs, matrices)) return false;
  const piece = pieceOf(columns, mostSolvedColumns(runner.target));
  const kernel = runner.kernel(`substitution ${bytes} ${piece} ${triangle}`, terms * WORK.term, (target) =>
    substitutionKernel(target, bytes, piece, triangle === 'upper', triangle !== 'unit-lower'),
  );
  const jobs = kernel && jobsOf(systems, piece, arrays);
  if (!jobs) return false;
  const scratch = runner.scratch(runner.threads * size * piece * DOUBLE_BYTES);
  const strides = isTransposed ? [bytes, size * bytes] : [size * bytes, bytes];
  const [total, inJob] = [jobs.length / JOB_WORDS, size * size * piece];
  const inCall = runner.threads * Math.ceil(TERMS_IN_CALL / inJob);
  for (let first = 0; first < total; first += inCall) {
    checkDeadline();
    const count = Math.min(inCall, total - first);
    const inTile = runner.inTile(count, count * inJob);
    const sizes = [size, columns * bytes, ...strides, count, inTile];
    runner.run(kernel, [...arrays, jobs, scratch], [0, 0, 0, JOB_WORDS * first], sizes, Math.ceil(count / inTile));
  }
  return true;
}

export function factorCholesky(runner: LoopRunner, factors: FloatArray, matrices: FloatArray, size: number): boolean {
  const [area, bytes, terms] = [size * size, factors.BYTES_PER_ELEMENT, factors.length * size];
  const total = factors.length / area;
  if (terms < LEAST_TERMS || !areAlike(factors, matrices)) return false;
  if (!Number.isInteger(total) || matrices.length < factors.length) return false;
  const kernel = runner.kernel(`cholesky ${bytes}`, terms * WORK.term, (target) => choleskyKernel(target, bytes));
  if (!kernel) return false;
  const [rowBytes, mostTiles] = [factorRowBytes(runner.target, size), Math.min(total, runner.threads)];
  const scratch = runner.scratch(mostTiles * size * rowBytes).fill(0);
  // A factor that takes several calls stays in its tile's scratch between them, so a tile then has no other.
  const [inCall, steps] = [mostTiles * Math.ceil(TERMS_IN_CALL / area / size), Math.ceil(TERMS_IN_CALL / area)];
  for (let first = 0; first < total; first += inCall) {
    const count = Math.min(inCall, total - first);
    const inTile = runner.inTile(count, count * area * size, 1);
    for (let done = 0; done < size; done += steps) {
      checkDeadline();
      const sizes = [size, rowBytes, done, Math.min(steps, size - done), count, inTile];
      runner.run(kernel, [factors, matrices, scratch], [first * area, first * area], sizes, Math.ceil(count / inTile));
    }
  }
  return true;
}
