// Element-wise ops on float64, each rounded as its plain kernel is.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { KernelCode, Target } from '../ir.js';
import { exp, ifLess, tanh } from './double-math.js';
import { broadcastDouble, DOUBLE_BYTES, piecesOf, shareOf, stepped } from './pieces.js';
import { Real } from './real.js';

export interface DoubleMap {
  /** Its time for an element, as a multiple of a sum's. */
  readonly cost: number;
  readonly formula: (b: Builder, x: Real, y: Real) => Real;
}

const cheap = (formula: DoubleMap['formula']): DoubleMap => ({ cost: 1, formula });
const dear = (formula: DoubleMap['formula']): DoubleMap => ({ cost: 4, formula });
const [sum, quotient] = [cheap((_, x, y) => x.plus(y)), cheap((_, x, y) => x.over(y))];

export const DOUBLE_MAPS: Readonly<Partial<Record<string, DoubleMap>>> = {
  Add: sum,
  AddV2: sum,
  Sub: cheap((_, x, y) => x.minus(y)),
  Mul: cheap((_, x, y) => x.times(y)),
  Div: quotient,
  RealDiv: quotient,
  SquaredDifference: cheap((_, x, y) => x.minus(y).squared()),
  Neg: cheap((_, x) => x.negated()),
  Square: cheap((_, x) => x.squared()),
  Sqrt: cheap((_, x) => x.sqrt()),
  Rsqrt: dear((_, x) => x.sqrt().inverse()),
  Exp: dear(exp),
  Tanh: dear(tanh),
  Sigmoid: dear((b, x) => exp(b, x.negated()).plus(1).inverse()),
  Relu: cheap((b, x) => ifLess(b, x, 0, 0, x)),
  TanhGrad: cheap((b, y, dy) => dy.times(Real.of(b, 1).minus(y.squared()))),
  SigmoidGrad: cheap((b, y, dy) => dy.times(y).times(Real.of(b, 1).minus(y))),
  ReluGrad: cheap((b, dy, x) => ifLess(b, 0, x, dy, dy.times(0))),
};

/** As many vectors as can be worked on at once without spilling. */
export const mostMappedColumns = ({ lanes, vectorRegisters }: Target): number => ((lanes / 2) * vectorRegisters) / 8;

/**
 * Maps rows, of which a tile takes `inTile`. Row i lies `min(i * spacing, last)` steps into each array, so the last row
 * may overlap the one before. An input that `isRepeated` has one element for a whole row.
 */
export function mapKernel(target: Target, map: DoubleMap, isRepeated: readonly boolean[], piece: number): KernelCode {
  const b = new Builder(target);
  const sides = 1 + isRepeated.length;
  const given = b.arguments(2 * sides + 5);
  const [rowBytes, rows, spacing, last, inTile] = given.slice(2 * sides);
  const inVector = Math.min(piece, target.lanes / 2);
  const { first: row, count } = shareOf(b, rows, inTile);
  const forEachPiece = piecesOf(b, rowBytes, piece * DOUBLE_BYTES);
  b.repeat(count, () => {
    const place = b.int('min', b.int('multiply', row, spacing), last);
    const [to, ...from] = range(sides).map((i) => stepped(b, given[i], place, given[sides + i]));
    const repeated = from.map((start, i) => isRepeated[i] && broadcastDouble(b, at(start)));
    forEachPiece((column) => {
      const offsetOf = (vector: number): number => vector * inVector * DOUBLE_BYTES;
      const results = b.interleaved(piece / inVector, (vector) => {
        const [x, y] = from.map(
          (start, i) => new Real(b, repeated[i] || b.load(at(start, offsetOf(vector), column), 2 * inVector)),
        );
        return map.formula(b, x, y).lanes;
      });
      results.forEach((result, vector) => b.store(at(to, offsetOf(vector), column), result, 2 * inVector));
    });
    b.advance(row, 1);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
