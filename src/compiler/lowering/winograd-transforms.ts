// The Cook-Toom construction behind Winograd's method. It interpolates at 0, at pairs of opposite points and at infinity.
import { range } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { fromNumbers } from '../../core/values.js';
import { CircuitWriter, type Value } from '../primitives/circuit.js';
import type { Circuit } from '../primitives/primitive.js';

/** The circuits take the elements of a square, row by row, and give a square too. */
export interface Transforms {
  readonly tile: number;
  readonly input: Circuit;
  readonly output: Circuit;
  /** The transpose of `output`, which takes a tile's gradient back. */
  readonly gradient: Circuit;
  /** For both axes at once: from the nine weights to the (tile + 2)² that are multiplied. */
  readonly filter: Tensor;
}

/** By the size of the tile. The larger one's are exact in binary, and keep its rounding error near that of a direct sum. */
const POSITIVE_POINTS = new Map([
  [2, [1]],
  [4, [0.625, 1.5]],
]);

export const TILES = [...POSITIVE_POINTS.keys()];

/** Writes down sums of multiples. */
class SumWriter extends CircuitWriter {
  #scaled(term: Value, factor: number): Value {
    return factor === 1 ? term : this.apply('multiply', term, this.float(factor));
  }

  combination(factors: readonly number[], terms: readonly Value[]): Value {
    // Starting from a term that needs no multiplication leaves only multiply-adds.
    const first = factors.includes(1) ? factors.indexOf(1) : factors.findIndex(Boolean);
    return factors.reduce(
      (sum, factor, i) => {
        if (i === first || factor === 0) return sum;
        return factor === -1
          ? this.apply('subtract', sum, terms[i])
          : this.apply('add', sum, this.#scaled(terms[i], factor));
      },
      this.#scaled(terms[first], factors[first]),
    );
  }

  /** The first half plus `point` times the second, and minus that. */
  opposites(point: number, halves: readonly Value[]): Value[] {
    return [this.combination([1, point], halves), this.combination([1, -point], halves)];
  }
}

/** Transforms each column of a square, and then each row. */
function onBothAxes(size: number, transform: (writer: SumWriter, line: readonly Value[]) => Value[]): Circuit {
  const writer = new SumWriter();
  const columnAt = (column: number): Value[] => range(size).map((row) => ({ element: row * size + column }));
  const columns = range(size).map((column) => transform(writer, columnAt(column)));
  const rows = columns[0].map((_, row) => columns.map((column) => column[row]));
  return writer.finish(
    size ** 2,
    rows.flatMap((row) => transform(writer, row)),
  );
}

/** The coefficients, lowest first, of the monic polynomial with these roots. */
const polynomialWith = (roots: readonly number[]): number[] =>
  roots.reduce((factors, root) => [...factors, 0].map((factor, i) => (factors[i - 1] ?? 0) - root * factor), [1]);

/** The polynomials of a point and its opposite are (x + point) and (x - point) times one that they share. */
const inputTransform = (points: readonly number[], pairs: readonly number[]): Circuit =>
  onBothAxes(points.length + 1, (writer, line) => [
    writer.combination(polynomialWith(points.slice(1)), line),
    ...pairs.flatMap((point) => {
      const shared = polynomialWith(points.filter((other) => Math.abs(other) !== point));
      return writer.opposites(point, [writer.combination(shared, line.slice(1)), writer.combination(shared, line)]);
    }),
    writer.combination(polynomialWith(points), line),
  ]);

/** Even powers take the sum at a point and its opposite, and odd powers the difference. */
const outputTransform = (tile: number, pairs: readonly number[]): Circuit =>
  onBothAxes(tile + 2, (writer, line) => {
    const [sums, differences] = (['add', 'subtract'] as const).map((op) =>
      pairs.map((_, i) => writer.apply(op, line[2 * i + 1], line[2 * i + 2])),
    );
    return range(tile).map((power) =>
      writer.combination(
        [0 ** power, ...pairs.map((point) => point ** power), power === tile - 1 ? 1 : 0],
        [line[0], ...(power % 2 ? differences : sums), line.at(-1)!],
      ),
    );
  });

/** Evaluates the polynomial whose coefficients are the line, by its even and odd halves. */
const gradientTransform = (tile: number, pairs: readonly number[]): Circuit =>
  onBothAxes(tile, (writer, line) => [
    line[0],
    ...pairs.flatMap((point) => {
      const halves = [0, 1].map((parity) =>
        writer.combination(
          range(tile).map((power) => (power % 2 === parity ? point ** (power - parity) : 0)),
          line,
        ),
      );
      return writer.opposites(point, halves);
    }),
    line[tile - 1],
  ]);

function filterTransform(points: readonly number[]): Tensor {
  const divisorAt = (i: number): number => points.toSpliced(i, 1).reduce((all, other) => all * (points[i] - other), 1);
  const line = [...points.map((point, i) => range(3).map((power) => point ** power / divisorAt(i))), [0, 0, 1]];
  const square = line.flatMap((row) => line.flatMap((column) => row.flatMap((y) => column.map((x) => y * x))));
  return fromNumbers('float32', [line.length ** 2, 9], square);
}

const known = new Map<number, Transforms>();

/** `tile` is one of `TILES`. */
export function transformsFor(tile: number): Transforms {
  if (!known.has(tile)) {
    const pairs = POSITIVE_POINTS.get(tile)!;
    const points = [0, ...pairs.flatMap((point) => [point, -point])];
    const [input, output] = [inputTransform(points, pairs), outputTransform(tile, pairs)];
    known.set(tile, { tile, input, output, gradient: gradientTransform(tile, pairs), filter: filterTransform(points) });
  }
  return known.get(tile)!;
}
