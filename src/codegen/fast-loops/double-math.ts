// Functions of float64 lanes. The exponential ones follow `numerics/special/exponential.ts` step for step.
import { range } from '../../core/shape.js';
import { EXP_REACH, LN2_HIGH, LN2_LOW, ROUNDER, SERIES, TANH_REACH } from '../../numerics/special/exponential.js';
import type { Builder } from '../builder.js';
import type { BinaryOp, VectorRegister } from '../ir.js';

type Operand = VectorRegister | number;

const [EXPONENT_BIAS, EXPONENT_SHIFT] = [1023, 20];

export class DoubleMath {
  constructor(private readonly b: Builder) {}

  #lanes(x: Operand): VectorRegister {
    if (typeof x !== 'number') return x;
    const words = new Int32Array(Float64Array.of(x).buffer);
    return this.b.words(...range(this.b.target.lanes).map((lane) => words[lane % 2]));
  }

  #binary(kind: BinaryOp, x: Operand, y: Operand): VectorRegister {
    return this.b.binary(kind, this.#lanes(x), this.#lanes(y));
  }

  add(x: Operand, y: Operand): VectorRegister {
    return this.#binary('addDouble', x, y);
  }

  sub(x: Operand, y: Operand): VectorRegister {
    return this.#binary('subtractDouble', x, y);
  }

  mul(x: Operand, y: Operand): VectorRegister {
    return this.#binary('multiplyDouble', x, y);
  }

  div(x: Operand, y: Operand): VectorRegister {
    return this.#binary('divideDouble', x, y);
  }

  neg(x: VectorRegister): VectorRegister {
    return this.#binary('xor', x, -0);
  }

  square(x: VectorRegister): VectorRegister {
    return this.mul(x, x);
  }

  sqrt(x: VectorRegister): VectorRegister {
    return this.b.unary('sqrtDouble', x);
  }

  /** `x < y ? chosen : other`. The IR compares only words, but that holds just where `(x - y) * ∞` has the high one of -∞. */
  ifLess(x: Operand, y: Operand, chosen: Operand, other: Operand): VectorRegister {
    const matches = this.#binary('equalInt', this.mul(this.sub(x, y), Infinity), -Infinity);
    return this.b.select(this.b.exchange(matches, matches, 1, 'high'), this.#lanes(chosen), this.#lanes(other));
  }

  /** The sign's bit, and the size up to `most`. */
  #parted(x: VectorRegister, most: number): [sign: VectorRegister, size: VectorRegister] {
    const sign = this.#binary('and', x, -0);
    const size = this.#binary('xor', x, sign);
    return [sign, this.ifLess(most, size, most, size)];
  }

  /** `e^x` is `2^k * (1 + exact + curve)`. The whole number `k` is in each low word. */
  #reduced(x: VectorRegister): Record<'k' | 'exact' | 'curve', VectorRegister> {
    const rounded = this.add(this.mul(x, Math.LOG2E), ROUNDER);
    const k = this.sub(rounded, ROUNDER);
    const [exact, rest] = [this.sub(x, this.mul(k, LN2_HIGH)), this.mul(k, LN2_LOW)];
    const r = this.sub(exact, rest);
    const s = this.square(r);
    const [odd, even] = [0, 1].map((parity) =>
      Array.from<Operand>(SERIES)
        .filter((_, i) => i % 2 === parity)
        .reduce((sum, term) => this.add(this.mul(sum, s), term)),
    );
    return { k: rounded, exact, curve: this.sub(this.mul(this.add(this.mul(odd, r), even), s), rest) };
  }

  #powerOfTwo(k: VectorRegister): VectorRegister {
    const { b } = this;
    return b.exchange(b.words(0), b.shift(b.binary('addInt', k, b.words(EXPONENT_BIAS)), EXPONENT_SHIFT), 1, 'low');
  }

  exp(x: VectorRegister): VectorRegister {
    const { k, exact, curve } = this.#reduced(this.#binary('or', ...this.#parted(x, EXP_REACH)));
    const line = this.add(1, exact);
    const lost = this.add(this.sub(1, line), exact);
    const half = this.b.shift(k, -1);
    const halfway = this.mul(this.add(line, this.add(lost, curve)), this.#powerOfTwo(half));
    return this.mul(halfway, this.#powerOfTwo(this.b.binary('subtractInt', k, half)));
  }

  tanh(x: VectorRegister): VectorRegister {
    const [sign, size] = this.#parted(x, TANH_REACH);
    const { k, exact, curve } = this.#reduced(this.add(size, size));
    const power = this.#powerOfTwo(k);
    const grown = this.add(this.mul(this.add(exact, curve), power), this.sub(power, 1));
    return this.#binary('or', sign, this.div(grown, this.add(grown, 2)));
  }
}
