// A method does something to each matrix of a batch, in float64 and in a tile's scratch. Its sizes are arguments.
// It rounds just as `numerics/linalg/` does, step for step, and gives up where that takes a turn that it lacks.
import { LEAST_SQUARE } from '../../numerics/complex.js';
import { at, Builder } from '../builder.js';
import { Floats, shareOf, stepped, walk, WORD_BYTES } from '../fast-loops/pieces.js';
import type { IntOperand, IntRegister, KernelCode, Target } from '../ir.js';
import { Real, type RealOperand } from '../fast-loops/real.js';
import { Operand, Sheet } from './sheet.js';

/** What they mean is up to a method. */
export const SIZES = ['rows', 'columns', 'rank', 'width'] as const;
export type Sizes<Size = number> = Readonly<Record<(typeof SIZES)[number], Size>>;
export type Sides = readonly [rows: keyof Sizes | 1, columns: keyof Sizes];

export interface Method<Scratch extends string = string> {
  /** Two that have the same write the same code. */
  readonly name: string;
  readonly inputs: readonly Sides[];
  /** They start as zeros. */
  readonly outputs: readonly Sides[];
  readonly scratch: Readonly<Record<Scratch, Sides>>;
  write(w: Writer, operands: readonly Operand[], scratch: Readonly<Record<Scratch, Sheet>>): void;
}

export const defineMethod = <Scratch extends string>(method: Method<Scratch>): Method => method;

/** Sizes up to this, and down to its inverse, can be scaled to near 1. */
const GREATEST_SIZE = 1e300;

export class Writer {
  constructor(
    readonly b: Builder,
    readonly sizes: Sizes<IntRegister>,
    private readonly failure: IntRegister,
  ) {}

  real(value: number): Real {
    return Real.of(this.b, value);
  }

  after(i: IntRegister, by = 1): IntRegister {
    return this.b.int('add', i, by);
  }

  upward(from: IntOperand, to: IntRegister, visit: (i: IntRegister) => void): void {
    walk(this.b, this.b.int('subtract', to, from), [[this.b.setInt(from), 1]], visit);
  }

  /** From one less than `count` to zero. */
  downward(count: IntRegister, visit: (i: IntRegister) => void): void {
    walk(this.b, count, [[this.after(count, -1), -1]], visit);
  }

  /** The first such place. There must be one to choose from. */
  placeOfLeast(from: IntOperand, to: IntRegister, keyOf: (i: IntRegister) => Real): IntRegister {
    const place = this.b.setInt(from);
    const least = keyOf(place).variable();
    this.upward(this.after(place), to, (i) => {
      const key = keyOf(i);
      key.whenLess(least, () => {
        least.set(key);
        this.b.setInt(i, place);
      });
    });
    return place;
  }

  /** Leaves the batch to the plain kernel, which knows what to do with every matrix. */
  giveUp(): void {
    this.b.store(at(this.failure), this.b.words(1), 1);
  }

  /** Gives up unless `lesser` is less than `greater`. */
  expectLess(lesser: RealOperand, greater: RealOperand, then: () => void = () => {}): void {
    Real.of(this.b, lesser).whenLess(greater, then, () => this.giveUp());
  }

  /** The root of a sum of two squares, which may neither overflow nor vanish. */
  magnitude(x: Real, y: Real): Real {
    const square = x.squared().plus(y.squared());
    this.expectLess(LEAST_SQUARE, square);
    this.expectLess(square, GREATEST_SIZE);
    return square.sqrt();
  }

  /** `then` has the greatest power of two that is no more than the largest element, or 1 if all are zero. */
  whenFinite(sheet: Sheet, then: (size: Real) => void = () => {}): void {
    // The upper words of sizes are in their order.
    const [most, any] = [this.real(0).variable(), this.real(0).variable()];
    this.upward(0, sheet.rows, (i) =>
      sheet.row(i).sweep([], ([part]) => {
        const size = part.abs();
        most.set(most.with('maxInt', size));
        any.set(any.with('or', size));
      }),
    );
    const size = most.folded('maxInt').powerOfTwo().variable();
    size.whenLess(1 / GREATEST_SIZE, () => {
      this.expectLess(any.folded('or'), Number.MIN_VALUE);
      size.set(1);
    });
    this.expectLess(size, GREATEST_SIZE, () => then(size));
  }

  /** Scales the sheet so that its squares neither overflow nor vanish. `then` has the factor that was taken out. */
  normalized(sheet: Sheet, then: (factor: Real) => void): void {
    this.whenFinite(sheet, (factor) => {
      const inverse = factor.inverse();
      this.upward(0, sheet.rows, (i) => sheet.row(i).sweep([], ([part]) => [part.times(inverse).plus(0)]));
      then(factor);
    });
  }

  read(sheet: Sheet, operand: Operand, isTransposed: boolean): void {
    this.upward(0, sheet.rows, (i) =>
      sheet.row(i).copy(isTransposed ? operand.column(i) : operand.row(i), sheet.columns),
    );
  }

  fillDiagonal(sheet: Sheet): void {
    this.upward(0, sheet.rows, (i) => sheet.row(i).set(i, 1));
  }
}

/**
 * The arguments are the operands, whose floats have `widths` bytes; a word that is set on giving up; the scratch; the
 * sizes; the bytes of a sheet's row, for each size; those of a tile's scratch; and how many matrices there are in all,
 * and in a tile.
 */
export function methodKernel(target: Target, method: Method, widths: readonly number[]): KernelCode {
  const b = new Builder(target);
  const args = b.arguments(widths.length + 2 * SIZES.length + 5);
  const bySize = (): Sizes<IntRegister> =>
    Object.fromEntries(SIZES.map((name) => [name, args.shift()])) as Sizes<IntRegister>;
  const [arrays, [failure, scratch]] = [args.splice(0, widths.length), args.splice(0, 2)];
  const [sizes, rowBytes, [scratchBytes, total, inTile]] = [bySize(), bySize(), args];
  const sizeOf = (side: Sides[0]): IntRegister => (side === 1 ? b.setInt(1) : sizes[side]);

  const own = stepped(b, scratch, b.tile, scratchBytes);
  let end = own;
  const sheets = Object.entries(method.scratch).map(([name, [height, width]]) => {
    const sheet = new Sheet(b, end, sizeOf(height), sizes[width], rowBytes[width]);
    end = stepped(b, end, sheet.rows, rowBytes[width]);
    return [name, sheet] as const;
  });

  const { first, count } = shareOf(b, total, inTile);
  walk(b, count, [[first, 1]], (matrix) => {
    const vectorBytes = target.lanes * WORD_BYTES;
    walk(b, b.int('divide', scratchBytes, vectorBytes), [[own, vectorBytes]], (to) => b.store(at(to), b.words(0)));
    const operands = [...method.inputs, ...method.outputs].map(([height, width], i) => {
      const down = b.int('multiply', sizes[width], widths[i]);
      const start = stepped(b, arrays[i], matrix, b.int('multiply', sizeOf(height), down));
      return new Operand(b, start, [down, widths[i]], new Floats(b, widths[i]));
    });
    method.write(new Writer(b, sizes, failure), operands, Object.fromEntries(sheets));
  });
  return { ...b.finish(), keepsSubnormals: true };
}
