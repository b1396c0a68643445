// Matrices in generated code: tensors' own, which are read and written by the element, and sheets of scratch.
import { at, type Builder } from '../builder.js';
import { DOUBLE_BYTES, Floats, stepped, walk, WORD_BYTES } from '../fast-loops/pieces.js';
import type { Address, IntOperand, IntRegister, Target } from '../ir.js';
import { Real, type RealOperand } from './real.js';

const moved = (b: Builder, base: IntRegister, count: IntOperand, step: IntOperand): IntRegister =>
  count === 0 ? base : stepped(b, base, typeof count === 'number' ? b.setInt(count) : count, step);

/** A row or a column. */
export class Line {
  constructor(
    protected readonly b: Builder,
    protected readonly start: IntRegister,
    private readonly step: IntOperand,
    private readonly floats: Floats,
  ) {}

  #address(i: IntOperand): Address {
    return at(moved(this.b, this.start, i, this.step));
  }

  get(i: IntOperand): Real {
    return new Real(this.b, this.floats.broadcast(this.#address(i)));
  }

  set(i: IntOperand, value: RealOperand): void {
    this.floats.store(this.#address(i), Real.of(this.b, value).lanes, 1);
  }

  /** Takes the first `count` of `source`. */
  copy(source: Line, count: IntRegister, factor?: Real): void {
    const { b } = this;
    const series = [this, source].map(({ start, step }) => [start, step] as const);
    walk(b, count, series, (to, from) => {
      const value = new Real(b, source.floats.load(at(from), 1));
      this.floats.store(at(to), (factor ? value.times(factor) : value).lanes, 1);
    });
  }
}

/** One matrix of a tensor. */
export class Operand {
  constructor(
    private readonly b: Builder,
    private readonly start: IntRegister,
    private readonly steps: readonly [down: IntOperand, across: IntOperand],
    private readonly floats: Floats,
  ) {}

  row(i: IntOperand): Line {
    return new Line(this.b, moved(this.b, this.start, i, this.steps[0]), this.steps[1], this.floats);
  }

  column(j: IntOperand): Line {
    return new Line(this.b, moved(this.b, this.start, j, this.steps[1]), this.steps[0], this.floats);
  }
}

/** The whole vectors of a row that arithmetic covers. */
interface Span {
  readonly firstByte: IntOperand;
  readonly vectors: IntRegister;
}

const vectorBytesOf = ({ lanes }: Target): number => lanes * WORD_BYTES;

/** Of doubles, and zero past its end. Arithmetic with other rows covers this one's span. */
export class Row extends Line {
  constructor(
    b: Builder,
    start: IntRegister,
    private readonly span: Span,
  ) {
    super(b, start, DOUBLE_BYTES, new Floats(b, DOUBLE_BYTES));
  }

  /** `visit` has a vector of this row and of each of the `others`, and gives new ones for the first few. */
  sweep(others: readonly Row[], visit: (...parts: Real[]) => readonly Real[] | void): void {
    const { b } = this;
    const offset = b.setInt(this.span.firstByte);
    const places = [this, ...others].map(({ start }) => at(start, 0, offset));
    b.repeat(this.span.vectors, () => {
      const results = visit(...places.map((place) => new Real(b, b.load(place)))) ?? [];
      results.forEach(({ lanes }, i) => b.store(places[i], lanes));
      b.advance(offset, vectorBytesOf(b.target));
    });
  }

  assign(source: Row): void {
    this.sweep([source], (_, part) => [part]);
  }

  dot(other: Row): Real {
    const sum = Real.of(this.b, 0).variable();
    this.sweep([other], (x, y) => sum.set(sum.plus(x.times(y))));
    return sum.total();
  }

  subtract(factor: Real, other: Row): void {
    this.sweep([other], (x, y) => [x.minus(factor.times(y))]);
  }

  rotate(other: Row, cos: Real, sin: Real): void {
    this.sweep([other], (x, y) => [cos.times(x).plus(sin.times(y)), cos.times(y).minus(sin.times(x))]);
  }
}

/** Of a sheet. An odd number of vectors spreads a column over the cache. */
export const rowBytesOf = (target: Target, columns: number): number =>
  (Math.ceil((2 * columns) / target.lanes) | 1) * vectorBytesOf(target);

/** A matrix of doubles in a tile's scratch, which starts as zeros. */
export class Sheet {
  constructor(
    private readonly b: Builder,
    private readonly start: IntRegister,
    readonly rows: IntRegister,
    readonly columns: IntRegister,
    private readonly rowBytes: IntRegister,
    private readonly span: Span = {
      firstByte: 0,
      vectors: b.int('divide', b.int('add', columns, b.target.lanes / 2 - 1), b.target.lanes / 2),
    },
  ) {}

  row(i: IntOperand): Row {
    return new Row(this.b, moved(this.b, this.start, i, this.rowBytes), this.span);
  }

  /** The same, whose arithmetic leaves out the vectors before the one that holds `column`. */
  from(column: IntRegister): Sheet {
    const { b, start, rows, columns, rowBytes, span } = this;
    const skipped = b.int('divide', column, b.target.lanes / 2);
    return new Sheet(b, start, rows, columns, rowBytes, {
      firstByte: b.int('multiply', skipped, vectorBytesOf(b.target)),
      vectors: b.int('subtract', span.vectors, skipped),
    });
  }
}
