import { range } from '../../core/shape.js';
import type { Builder } from '../builder.js';
import type { BinaryOp, VectorRegister } from '../ir.js';

export type RealOperand = Real | number;

/** A float64 in generated code. One number fills its vector, except where a row is being swept. */
export class Real {
  constructor(
    private readonly b: Builder,
    readonly lanes: VectorRegister,
  ) {}

  static of(b: Builder, value: RealOperand): Real {
    if (value instanceof Real) return value;
    const words = new Int32Array(Float64Array.of(value).buffer);
    return new Real(b, b.words(...range(b.target.lanes).map((lane) => words[lane % 2])));
  }

  with(op: BinaryOp, other: RealOperand): Real {
    return new Real(this.b, this.b.binary(op, this.lanes, Real.of(this.b, other).lanes));
  }

  plus(other: RealOperand): Real {
    return this.with('addDouble', other);
  }

  minus(other: RealOperand): Real {
    return this.with('subtractDouble', other);
  }

  times(other: RealOperand): Real {
    return this.with('multiplyDouble', other);
  }

  over(other: RealOperand): Real {
    return this.with('divideDouble', other);
  }

  squared(): Real {
    return this.times(this);
  }

  inverse(): Real {
    return Real.of(this.b, 1).over(this);
  }

  sqrt(): Real {
    return new Real(this.b, this.b.unary('sqrtDouble', this.lanes));
  }

  negated(): Real {
    return this.with('xor', -0);
  }

  abs(): Real {
    return this.with('xor', this.with('and', -0));
  }

  /** It is 1 for either zero. */
  sign(): Real {
    return this.plus(0).with('and', -0).with('or', 1);
  }

  /** The greatest that is no more than this size. It is infinite for NaN. */
  powerOfTwo(): Real {
    return this.with('and', Infinity);
  }

  /** Combines a vector's different numbers, those that lie furthest apart first. */
  folded(op: BinaryOp): Real {
    const { b } = this;
    let all = this.lanes;
    for (let distance = b.target.lanes / 2; distance >= 2; distance /= 2)
      all = b.binary(op, b.exchange(all, all, distance, 'low'), b.exchange(all, all, distance, 'high'));
    return new Real(b, all);
  }

  /** Only for one that `variable` made. */
  set(value: RealOperand): void {
    this.b.unary('move', Real.of(this.b, value).lanes, this.lanes);
  }

  variable(): Real {
    return new Real(this.b, this.b.unary('move', this.lanes));
  }

  /** It goes by the sign of the difference, so -0 is less than 0, and a NaN may go either way. */
  whenLess(other: RealOperand, then: () => void, otherwise?: () => void): void {
    const { b } = this;
    const signs = b.shift(this.minus(other).lanes, -31);
    b.branch(b.firstLane(b.exchange(signs, signs, 1, 'high')), 'notEqual', 0, then, otherwise);
  }
}
