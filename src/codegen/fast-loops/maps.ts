// Element-wise ops on float64, each rounded as its plain kernel is.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { KernelCode, Target, VectorRegister } from '../ir.js';
import { DoubleMath } from './double-math.js';
import { broadcastDouble, DOUBLE_BYTES, piecesOf, shareOf, stepped } from './pieces.js';

export interface DoubleMap {
  /** Its time for an element, as a multiple of a sum's. */
  readonly cost: number;
  readonly formula: (math: DoubleMath, x: VectorRegister, y: VectorRegister) => VectorRegister;
}

const cheap = (formula: DoubleMap['formula']): DoubleMap => ({ cost: 1, formula });
const dear = (formula: DoubleMap['formula']): DoubleMap => ({ cost: 4, formula });
const [sum, quotient] = [cheap((m, x, y) => m.add(x, y)), cheap((m, x, y) => m.div(x, y))];

export const DOUBLE_MAPS: Readonly<Partial<Record<string, DoubleMap>>> = {
  Add: sum,
  AddV2: sum,
  Sub: cheap((m, x, y) => m.sub(x, y)),
  Mul: cheap((m, x, y) => m.mul(x, y)),
  Div: quotient,
  RealDiv: quotient,
  SquaredDifference: cheap((m, x, y) => m.square(m.sub(x, y))),
  Neg: cheap((m, x) => m.neg(x)),
  Square: cheap((m, x) => m.square(x)),
  Sqrt: cheap((m, x) => m.sqrt(x)),
  Rsqrt: dear((m, x) => m.div(1, m.sqrt(x))),
  Exp: dear((m, x) => m.exp(x)),
  Tanh: dear((m, x) => m.tanh(x)),
  Sigmoid: dear((m, x) => m.div(1, m.add(1, m.exp(m.neg(x))))),
  Relu: cheap((m, x) => m.ifLess(x, 0, 0, x)),
  TanhGrad: cheap((m, y, dy) => m.mul(dy, m.sub(1, m.square(y)))),
  SigmoidGrad: cheap((m, y, dy) => m.mul(m.mul(dy, y), m.sub(1, y))),
  ReluGrad: cheap((m, dy, x) => m.ifLess(0, x, dy, m.mul(dy, 0))),
};

/** As many vectors as can be worked on at once without spilling. */
export const mostMappedColumns = ({ lanes, vectorRegisters }: Target): number => ((lanes / 2) * vectorRegisters) / 8;

/**
 * Maps rows, of which a tile takes `inTile`. Row i lies `min(i * spacing, last)` steps into each array, so the last row
 * may overlap the one before. An input that `isRepeated` has one element for a whole row.
 */
export function mapKernel(target: Target, map: DoubleMap, isRepeated: readonly boolean[], piece: number): KernelCode {
  const b = new Builder(target);
  const math = new DoubleMath(b);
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
        const [x, y] = from.map((start, i) => repeated[i] || b.load(at(start, offsetOf(vector), column), 2 * inVector));
        return map.formula(math, x, y);
      });
      results.forEach((result, vector) => b.store(at(to, offsetOf(vector), column), result, 2 * inVector));
    });
    b.advance(row, 1);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
