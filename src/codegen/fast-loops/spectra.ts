// Magnitude spectra in float64, with a frame in each lane. The arithmetic is that of `numerics/fft.ts`, step for step.
import { range } from '../../core/shape.js';
import { at, Builder } from '../builder.js';
import type { Address, BinaryOp, IntOperand, IntRegister, KernelCode, Target, VectorRegister } from '../ir.js';
import { broadcastDouble, DOUBLE_BYTES, shareOf, stepped, walk, WORD_BYTES, type Series } from './pieces.js';

type Complex = readonly [re: VectorRegister, im: VectorRegister];

const ROOT_BYTES = 2 * DOUBLE_BYTES;

/** For each thread: two sequences of a vector for each sample, and the frames as float32, which start as zeros. */
export const spectrumScratchBytes = ({ lanes }: Target, length: number): number => 2.5 * length * lanes * WORD_BYTES;

class SpectrumWriter {
  readonly b: Builder;
  readonly vectorBytes: number;
  readonly frames: number;

  constructor(
    target: Target,
    /** Of the real samples. The transform takes them as half as many complex ones. */
    private readonly length: number,
  ) {
    this.b = new Builder(target);
    this.vectorBytes = target.lanes * WORD_BYTES;
    this.frames = target.lanes / 2;
  }

  #op(kind: BinaryOp): (x: VectorRegister, y: VectorRegister) => VectorRegister {
    return (x, y) => this.b.binary(kind, x, y);
  }

  readonly #plus = this.#op('addDouble');
  readonly #minus = this.#op('subtractDouble');
  readonly #times = this.#op('multiplyDouble');

  #load(base: IntRegister, point = 0): Complex {
    const offset = 2 * point * this.vectorBytes;
    return [this.b.load(at(base, offset)), this.b.load(at(base, offset + this.vectorBytes))];
  }

  #root(base: IntRegister): Complex {
    return [broadcastDouble(this.b, at(base)), broadcastDouble(this.b, at(base, DOUBLE_BYTES))];
  }

  #sumAndGap([xr, xi]: Complex, [yr, yi]: Complex): Complex[] {
    return [this.#plus, this.#minus].map((op) => [op(xr, yr), op(xi, yi)]);
  }

  #product([re, im]: Complex, [wr, wi]: Complex): Complex {
    return [
      this.#minus(this.#times(re, wr), this.#times(im, wi)),
      this.#plus(this.#times(re, wi), this.#times(im, wr)),
    ];
  }

  #butterfly(points: readonly Complex[]): Complex[] {
    if (points.length === 2) return this.#sumAndGap(points[0], points[1]);
    const [evenSum, [evenR, evenI]] = this.#sumAndGap(points[0], points[2]);
    const [oddSum, [oddR, oddI]] = this.#sumAndGap(points[1], points[3]);
    const [first, third] = this.#sumAndGap(evenSum, oddSum);
    return [
      first,
      [this.#plus(evenR, oddI), this.#minus(evenI, oddR)],
      third,
      [this.#minus(evenR, oddI), this.#plus(evenI, oddR)],
    ];
  }

  /** `stride` counts complex points. `roots` are those of the real length, so every other one is this transform's. */
  #pass(x: IntRegister, y: IntRegister, roots: IntRegister, radix: number, stride: number): void {
    const { b } = this;
    const [part, pointBytes] = [this.length / 2 / radix, 2 * this.vectorBytes];
    const [from, to, ...powers] = [x, y, ...range(radix - 1).map(() => roots)].map((start) => b.setInt(start));
    b.repeat(part / stride, () => {
      const factors = powers.map((power) => this.#root(power));
      b.repeat(stride, () => {
        this.#butterfly(range(radix).map((i) => this.#load(from, i * part))).forEach((value, i) => {
          const turned = i ? this.#product(value, factors[i - 1]) : value;
          turned.forEach((half, j) => b.store(at(to, i * stride * pointBytes + j * this.vectorBytes), half));
        });
        for (const pointer of [from, to]) b.advance(pointer, pointBytes);
      });
      b.advance(to, (radix - 1) * stride * pointBytes);
      powers.forEach((power, i) => b.advance(power, 2 * (i + 1) * stride * ROOT_BYTES));
    });
  }

  /** Gives the sequence that holds the result, and the other. */
  transform(x: IntRegister, y: IntRegister, roots: IntRegister): IntRegister[] {
    for (let stride = 1; stride < this.length / 2; stride *= 4, [x, y] = [y, x])
      this.#pass(x, y, roots, Math.min(4, this.length / 2 / stride), stride);
    return [x, y];
  }

  applyWindow(x: IntRegister, staged: IntRegister, window: IntRegister): void {
    const { b } = this;
    const series: Series[] = [
      [x, this.vectorBytes],
      [staged, this.vectorBytes / 2],
      [window, DOUBLE_BYTES],
    ];
    walk(b, this.length, series, (to, from, weight) => {
      b.store(at(to), this.#times(b.unary('widen', b.load(at(from), this.frames)), broadcastDouble(b, at(weight))));
    });
  }

  /** From the complex transform to the real one's magnitudes, as float32. */
  untangle(bins: IntRegister, x: IntRegister, roots: IntRegister, isSquared: boolean): void {
    const { b, length, vectorBytes } = this;
    const [plus, minus, times] = [this.#plus, this.#minus, this.#times];
    const store = (to: Address, power: VectorRegister): void =>
      b.store(to, b.unary('narrow', isSquared ? power : b.unary('sqrtDouble', power)), this.frames);
    const squared = (value: VectorRegister): VectorRegister => times(value, value);
    const first = this.#load(x);
    store(at(bins), squared(plus(...first)));
    store(at(bins, (length * vectorBytes) / 4), squared(minus(...first)));
    const half = b.unary('widen', b.float(0.5));
    const [to, root, low, high] = [bins, roots, x, b.int('add', x, length * vectorBytes)].map((start) =>
      b.setInt(start),
    );
    b.repeat(length / 2 - 1, () => {
      b.advance(to, vectorBytes / 2);
      b.advance(root, ROOT_BYTES);
      b.advance(low, 2 * vectorBytes);
      b.advance(high, -2 * vectorBytes);
      const [[lowR, lowI], [highR, highI], [wr, wi]] = [this.#load(low), this.#load(high), this.#root(root)];
      const [oddR, oddI] = [plus(lowI, highI), minus(highR, lowR)];
      const re = minus(plus(plus(lowR, highR), times(oddR, wr)), times(oddI, wi));
      const im = plus(plus(minus(lowI, highI), times(oddR, wi)), times(oddI, wr));
      store(at(to), plus(squared(times(re, half)), squared(times(im, half))));
    });
  }

  copyWords(count: IntOperand, target: IntRegister, targetStep: number, source: IntRegister, step: IntOperand): void {
    const { b } = this;
    const series: Series[] = [
      [target, targetStep],
      [source, step],
    ];
    walk(b, count, series, (to, from) => b.store(at(to), b.load(at(from), 1), 1));
  }
}

/** `places` has two words for each frame: where it starts among the samples, and where its bins go. */
export function spectrumKernel(target: Target, length: number, isSquared: boolean): KernelCode {
  const writer = new SpectrumWriter(target, length);
  const { b, vectorBytes, frames } = writer;
  const [output, samples, places, window, roots, scratch, windowSize, sampleStep, total, inTile] = b.arguments(10);
  const x = stepped(b, scratch, b.thread, spectrumScratchBytes(target, length));
  const [y, staged] = [1, 2].map((count) => b.int('add', x, count * length * vectorBytes));
  const { first, count: left } = shareOf(b, total, inTile);
  const group = stepped(b, places, first, 2 * WORD_BYTES);
  /** `lane` is a frame's first word in `lanes`, and `own` its first in `array`. */
  function forEachFrame(
    lanes: IntRegister,
    array: IntRegister,
    word: number,
    visit: (lane: IntRegister, own: IntRegister) => void,
  ): void {
    const series: Series[] = [
      [lanes, WORD_BYTES],
      [group, 2 * WORD_BYTES],
    ];
    walk(b, b.int('min', left, frames), series, (lane, place) =>
      visit(lane, stepped(b, array, b.loadInt(at(place, word * WORD_BYTES)), WORD_BYTES)),
    );
  }
  b.repeat(b.int('divide', b.int('add', left, frames - 1), frames), () => {
    forEachFrame(staged, samples, 0, (lane, own) =>
      writer.copyWords(windowSize, lane, vectorBytes / 2, own, sampleStep),
    );
    writer.applyWindow(x, staged, window);
    const [spectrum, bins] = writer.transform(x, y, roots);
    writer.untangle(bins, spectrum, roots, isSquared);
    forEachFrame(bins, output, 1, (lane, own) =>
      writer.copyWords(length / 2 + 1, own, WORD_BYTES, lane, vectorBytes / 2),
    );
    b.advance(group, 2 * frames * WORD_BYTES);
    b.advance(left, -frames);
  });
  return { ...b.finish(), keepsSubnormals: true };
}
