// The later steps of a Fourier transform, each one stencil.
import { range } from '../../core/shape.js';
import { CircuitWriter, type Value } from '../primitives/circuit.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import type { Circuit, View } from '../primitives/primitive.js';
import { expanded, indexed } from '../primitives/view.js';

/** The parts of more points would not stay in registers. */
const MOST_POINTS = 8;

/** Those that take all the factors of two out of `length`. */
export function butterflyRadices(length: number): number[] {
  const radix = Math.min(MOST_POINTS, length & -length);
  return radix > 1 ? [radix, ...butterflyRadices(length / radix)] : [];
}

type Complex = readonly [re: Value, im: Value];

class ButterflyWriter extends CircuitWriter {
  constructor(private readonly isInverse: boolean) {
    super();
  }

  times([a, b]: Complex, [c, d]: Complex): Complex {
    const product = (x: Value, y: Value): Value => this.apply('multiply', x, y);
    return [this.apply('subtract', product(a, c), product(b, d)), this.apply('add', product(a, d), product(b, c))];
  }

  /** `even` plus and minus `odd`, once that is turned by a share of a half turn. */
  #pair([a, b]: Complex, odd: Complex, share: number): Complex[] {
    const both = (x: Value, y: Value): Value[] => [this.apply('add', x, y), this.apply('subtract', x, y)];
    const angle = (this.isInverse ? Math.PI : -Math.PI) * share;
    if (share === 0.5) {
      const [re, im] = [both(a, odd[1]), both(b, odd[0]).reverse()];
      return (this.isInverse ? [1, 0] : [0, 1]).map((i) => [re[i], im[i]]);
    }
    const [c, d] = share ? this.times(odd, [this.float(Math.cos(angle)), this.float(Math.sin(angle))]) : odd;
    const [re, im] = [both(a, c), both(b, d)];
    return [0, 1].map((i) => [re[i], im[i]]);
  }

  transform(points: readonly Complex[]): readonly Complex[] {
    if (points.length === 1) return points;
    const [evens, odds] = [0, 1].map((parity) => this.transform(points.filter((_, i) => i % 2 === parity)));
    const pairs = evens.map((even, k) => this.#pair(even, odds[k], k / evens.length));
    return [0, 1].flatMap((half) => pairs.map((pair) => pair[half]));
  }
}

/** Which results are wanted: so many of the first points, and of each the real part or both. */
export interface Wanted {
  readonly points: number;
  readonly parts: number;
}

/** Its elements are the parts of the points, and then of the twiddle factors of all but the first. */
function circuitOf(radix: number, isInverse: boolean, wanted: Wanted): Circuit {
  const writer = new ButterflyWriter(isInverse);
  const at = (i: number): Complex => [{ element: 2 * i }, { element: 2 * i + 1 }];
  const points = range(radix).map((i) => (i ? writer.times(at(i), at(radix + i - 1)) : at(0)));
  const results = writer.transform(points).slice(0, wanted.points);
  return writer.finish(
    4 * radix - 2,
    results.flatMap((point) => point.slice(0, wanted.parts)),
  );
}

const partsAlong = (z: View, axis: number): View[] =>
  range(z.shape[axis]).flatMap((i) => range(z.shape[0]).map((part) => indexed(indexed(z, axis, i), 0, part)));

/**
 * From `[part, outer, radix, rest, done, inner]` to `[part, outer, rest, point, done, inner]`. The twiddle factors are
 * `[part, radix, done]`.
 */
export function butterflies(graph: PrimitiveGraph, x: View, twiddles: View, isInverse: boolean, wanted: Wanted): View {
  const [, outer, radix, rest, done, inner] = x.shape;
  const args = [...partsAlong(x, 2), ...partsAlong(expanded(twiddles, 3), 1).slice(2)];
  const shape = [wanted.parts, outer, rest, wanted.points, done, inner];
  return graph.stencil(circuitOf(radix, isInverse, wanted), args, shape, (whole) => partsAlong(whole, 3));
}
