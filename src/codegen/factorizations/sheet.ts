// Matrices in generated code: tensors' own, which are read and written by the element, and sheets of scratch.
import { range } from '../../core/shape.js';
import { at, type Builder } from '../builder.js';
import { DOUBLE_BYTES, Floats, stepped, walk, WORD_BYTES } from '../fast-loops/pieces.js';
import type { Address, IntOperand, IntRegister, Target } from '../ir.js';
import { Real, type RealOperand } from '../fast-loops/real.js';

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

/** Rows are padded to blocks of this many doubles, whatever the vectors' length, so that sums have one order. */
export const IN_BLOCK = 8;
const BLOCK_BYTES = IN_BLOCK * DOUBLE_BYTES;
/** So many sums stay in registers, which is enough to hide how long each addition takes. */
const VECTORS_AT_ONCE = 4;

/** The blocks of a row that arithmetic covers. */
interface Span {
  readonly firstByte: IntOperand;
  readonly blocks: IntRegister;
}

/** Where the vectors of some blocks start. */
const offsetsIn = ({ lanes }: Target, blocks: number): number[] =>
  range((blocks * BLOCK_BYTES) / WORD_BYTES / lanes).map((i) => i * lanes * WORD_BYTES);

/** Of doubles, and zero past its end. Arithmetic with other rows covers this one's span. */
export class Row extends Line {
  constructor(
    b: Builder,
    start: IntRegister,
    private readonly span: Span,
  ) {
    super(b, start, DOUBLE_BYTES, new Floats(b, DOUBLE_BYTES));
  }

  /** `visit` has a vector of this row and of each of the `others`, and its place in the block. It may replace the first few. */
  sweep(others: readonly Row[], visit: (parts: Real[], place: number) => readonly Real[] | void): void {
    const { b } = this;
    walk(b, this.span.blocks, [[b.setInt(this.span.firstByte), BLOCK_BYTES]], (block) =>
      offsetsIn(b.target, 1).forEach((offset, place) => {
        const addresses = [this, ...others].map(({ start }) => at(start, offset, block));
        const parts = addresses.map((address) => new Real(b, b.load(address)));
        visit(parts, place)?.forEach(({ lanes }, i) => b.store(addresses[i], lanes));
      }),
    );
  }

  assign(source: Row): void {
    this.sweep([source], ([, part]) => [part]);
  }

  dot(other: Row): Real {
    let sums = offsetsIn(this.b.target, 1).map(() => Real.of(this.b, 0).variable());
    this.sweep([other], ([x, y], place) => sums[place].set(sums[place].plus(x.times(y))));
    for (let half = sums.length / 2; half >= 1; half /= 2) sums = range(half).map((i) => sums[i].plus(sums[i + half]));
    return sums[0].folded('addDouble');
  }

  subtract(factor: Real, other: Row): void {
    this.sweep([other], ([x, y]) => [x.minus(factor.times(y))]);
  }

  /** Subtracts the rows of `sheet` from `first` on, in order, each times what `factorOf` gives for it. */
  subtractRows(sheet: Sheet, first: IntOperand, factorOf: (i: IntRegister) => Real): void {
    const { b, span } = this;
    const [block, most] = [b.setInt(span.firstByte), VECTORS_AT_ONCE / offsetsIn(b.target, 1).length];
    const cover = (count: IntRegister, blocks: number): void =>
      b.repeat(count, () => {
        const offsets = offsetsIn(b.target, blocks);
        const rests = offsets.map((offset) => new Real(b, b.load(at(this.start, offset, block))));
        walk(b, b.int('subtract', sheet.rows, first), [[b.setInt(first), 1]], (i) => {
          const [factor, { start }] = [factorOf(i), sheet.row(i)];
          rests.forEach((rest, n) =>
            rest.set(rest.minus(factor.times(new Real(b, b.load(at(start, offsets[n], block)))))),
          );
        });
        rests.forEach(({ lanes }, n) => b.store(at(this.start, offsets[n], block), lanes));
        b.advance(block, blocks * BLOCK_BYTES);
      });
    if (most > 1) cover(b.int('divide', span.blocks, most), most);
    cover(most > 1 ? b.int('remainder', span.blocks, most) : span.blocks, 1);
  }

  rotate(other: Row, cos: Real, sin: Real): void {
    this.sweep([other], ([x, y]) => [cos.times(x).plus(sin.times(y)), cos.times(y).minus(sin.times(x))]);
  }
}

/** Of a sheet. An odd number of blocks spreads a column over the cache. */
export const rowBytesOf = (columns: number): number => (Math.ceil(columns / IN_BLOCK) | 1) * BLOCK_BYTES;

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
      blocks: b.int('divide', b.int('add', columns, IN_BLOCK - 1), IN_BLOCK),
    },
  ) {}

  row(i: IntOperand): Row {
    return new Row(this.b, moved(this.b, this.start, i, this.rowBytes), this.span);
  }

  /** The same, whose arithmetic leaves out the blocks before the one that holds `column`. */
  from(column: IntRegister): Sheet {
    const { b, start, rows, columns, rowBytes, span } = this;
    const skipped = b.int('divide', column, IN_BLOCK);
    return new Sheet(b, start, rows, columns, rowBytes, {
      firstByte: b.int('multiply', skipped, BLOCK_BYTES),
      blocks: b.int('subtract', span.blocks, skipped),
    });
  }
}
