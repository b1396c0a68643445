// Discrete Fourier transforms of any length. Complex values interleave their two parts, and nothing is normalized.
import { allocateArray } from '../core/meter.js';

/** Lengths with a larger prime factor go through Bluestein's algorithm. */
const MAX_RADIX = 61;
/** The plans that are kept have at most this length together. */
const CACHED_LENGTH = 2 ** 20;
const CACHED_PLANS = 64;

/** Transforms one sequence in place. */
type Transform = (data: Float64Array) => void;

/** exp(-2πik / period), for each k below `count`. */
function rootsOfUnity(period: number, count: number): Float64Array {
  const roots = allocateArray(Float64Array, 2 * count);
  for (let k = 0; k < count; k++) {
    roots[2 * k] = Math.cos((2 * Math.PI * k) / period);
    roots[2 * k + 1] = -Math.sin((2 * Math.PI * k) / period);
  }
  return roots;
}

function radicesOf(length: number): number[] | null {
  const radices: number[] = [];
  for (; length % 4 === 0; length /= 4) radices.push(4);
  for (let radix = 2; radix <= MAX_RADIX; radix++) for (; length % radix === 0; length /= radix) radices.push(radix);
  return length === 1 ? radices : null;
}

// The passes are Stockham's, which need no reordering. Each splits sequences whose elements are `stride` slots apart
// into `radix` shorter ones, reading `x` and writing `y`.

function radix2Pass(x: Float64Array, y: Float64Array, roots: Float64Array, stride: number): void {
  const part = roots.length / 2;
  for (let start = 0; start < part; start += stride) {
    const wr = roots[start];
    const wi = roots[start + 1];
    for (let i = start, o = 2 * start; i < start + stride; i += 2, o += 2) {
      const dr = x[i] - x[i + part];
      const di = x[i + 1] - x[i + part + 1];
      y[o] = x[i] + x[i + part];
      y[o + 1] = x[i + 1] + x[i + part + 1];
      y[o + stride] = dr * wr - di * wi;
      y[o + stride + 1] = dr * wi + di * wr;
    }
  }
}

function radix4Pass(x: Float64Array, y: Float64Array, roots: Float64Array, stride: number): void {
  const part = roots.length / 4;
  for (let start = 0; start < part; start += stride) {
    const w1r = roots[start];
    const w1i = roots[start + 1];
    const w2r = roots[2 * start];
    const w2i = roots[2 * start + 1];
    const w3r = roots[3 * start];
    const w3i = roots[3 * start + 1];
    for (let a = start, o = 4 * start; a < start + stride; a += 2, o += 2) {
      const b = a + part;
      const c = b + part;
      const d = c + part;
      const evenSumR = x[a] + x[c];
      const evenSumI = x[a + 1] + x[c + 1];
      const evenGapR = x[a] - x[c];
      const evenGapI = x[a + 1] - x[c + 1];
      const oddSumR = x[b] + x[d];
      const oddSumI = x[b + 1] + x[d + 1];
      const oddGapR = x[b] - x[d];
      const oddGapI = x[b + 1] - x[d + 1];
      y[o] = evenSumR + oddSumR;
      y[o + 1] = evenSumI + oddSumI;
      let re = evenGapR + oddGapI;
      let im = evenGapI - oddGapR;
      y[o + stride] = re * w1r - im * w1i;
      y[o + stride + 1] = re * w1i + im * w1r;
      re = evenSumR - oddSumR;
      im = evenSumI - oddSumI;
      y[o + 2 * stride] = re * w2r - im * w2i;
      y[o + 2 * stride + 1] = re * w2i + im * w2r;
      re = evenGapR - oddGapI;
      im = evenGapI + oddGapR;
      y[o + 3 * stride] = re * w3r - im * w3i;
      y[o + 3 * stride + 1] = re * w3i + im * w3r;
    }
  }
}

/** Outputs k and radix - k share their products, and so do inputs j and radix - j. */
function oddRadixPass(x: Float64Array, y: Float64Array, roots: Float64Array, stride: number, radix: number): void {
  const slots = roots.length;
  const part = slots / radix;
  for (let start = 0; start < part; start += stride) {
    for (let i = start, o = radix * start; i < start + stride; i += 2, o += 2) {
      let totalR = 0;
      let totalI = 0;
      for (let j = i; j < slots; j += part) {
        totalR += x[j];
        totalI += x[j + 1];
      }
      y[o] = totalR;
      y[o + 1] = totalI;
      for (let k = 1; 2 * k < radix; k++) {
        let evenR = x[i];
        let evenI = x[i + 1];
        let oddR = 0;
        let oddI = 0;
        for (let a = i + part, b = i + slots - part, root = 0; a < b; a += part, b -= part) {
          if ((root += k * part) >= slots) root -= slots;
          evenR += (x[a] + x[b]) * roots[root];
          evenI += (x[a + 1] + x[b + 1]) * roots[root];
          oddR -= (x[a + 1] - x[b + 1]) * roots[root + 1];
          oddI += (x[a] - x[b]) * roots[root + 1];
        }
        storeProduct(y, o + k * stride, evenR + oddR, evenI + oddI, roots, k * start);
        storeProduct(y, o + (radix - k) * stride, evenR - oddR, evenI - oddI, roots, (radix - k) * start);
      }
    }
  }
}

function storeProduct(y: Float64Array, to: number, re: number, im: number, factors: Float64Array, at: number): void {
  y[to] = re * factors[at] - im * factors[at + 1];
  y[to + 1] = re * factors[at + 1] + im * factors[at];
}

function mixedRadix(length: number, radices: readonly number[]): Transform {
  const roots = rootsOfUnity(length, length);
  const scratch = allocateArray(Float64Array, 2 * length);
  return (data) => {
    let source = data;
    let stride = 2;
    for (const radix of radices) {
      const target = source === data ? scratch : data;
      if (radix === 4) radix4Pass(source, target, roots, stride);
      else if (radix === 2) radix2Pass(source, target, roots, stride);
      else oddRadixPass(source, target, roots, stride, radix);
      source = target;
      stride *= radix;
    }
    if (source !== data) data.set(scratch);
  };
}

/** Writes the transform as a convolution with a chirp, which a transform of an easy length can do. */
function bluestein(length: number): Transform {
  const padded = 2 ** Math.ceil(Math.log2(2 * length - 1));
  const transform = complexPlan(padded);
  const chirp = allocateArray(Float64Array, 2 * length);
  const response = allocateArray(Float64Array, 2 * padded);
  // The square of k is kept modulo the period, so that the angle stays exact.
  for (let k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
    const mirrored = (padded - k) % padded;
    chirp[2 * k] = Math.cos((Math.PI * square) / length);
    chirp[2 * k + 1] = -Math.sin((Math.PI * square) / length);
    response[2 * k] = response[2 * mirrored] = chirp[2 * k] / padded;
    response[2 * k + 1] = response[2 * mirrored + 1] = -chirp[2 * k + 1] / padded;
  }
  transform(response);
  const work = allocateArray(Float64Array, 2 * padded);
  return (data) => {
    for (let i = 0; i < chirp.length; i += 2) storeProduct(work, i, data[i], data[i + 1], chirp, i);
    work.fill(0, chirp.length);
    transform(work);
    for (let i = 0; i < work.length; i += 2) storeProduct(work, i, work[i], work[i + 1], response, i);
    conjugate(work);
    transform(work);
    for (let i = 0; i < chirp.length; i += 2) storeProduct(data, i, work[i], -work[i + 1], chirp, i);
  };
}

function conjugate(data: Float64Array): void {
  for (let i = 1; i < data.length; i += 2) data[i] = -data[i];
}

/** Keeps the plans that were used last. */
function cachedByLength<T>(create: (length: number) => T): (length: number) => T {
  const plans = new Map<number, T>();
  let total = 0;
  return (length) => {
    const plan = plans.get(length) ?? create(length);
    if (!plans.delete(length)) total += length;
    plans.set(length, plan);
    for (const oldest of plans.keys()) {
      if (total <= CACHED_LENGTH && plans.size <= CACHED_PLANS) break;
      plans.delete(oldest);
      total -= oldest;
    }
    return plan;
  };
}

const complexPlan = cachedByLength((length): Transform => {
  const radices = radicesOf(length);
  return radices ? mixedRadix(length, radices) : bluestein(length);
});

/** All the roots of a power of two. The even ones are those of half the length, bit for bit. */
export const rootsOfPowerOfTwo = cachedByLength((length) => rootsOfUnity(length, length));

/** The in-place transform of `length` complex values. The length is positive. */
export function complexFft(length: number, inverse = false): Transform {
  const forward = complexPlan(length);
  if (!inverse) return forward;
  return (data) => {
    conjugate(data);
    forward(data);
    conjugate(data);
  };
}

/** Between real samples and the `floor(length / 2) + 1` complex bins that determine their spectrum. */
export interface RealFft {
  forward(samples: Float64Array, bins: Float64Array): void;
  /** Ignores the imaginary parts that a real signal cannot have. */
  inverse(bins: Float64Array, samples: Float64Array): void;
}

/** The samples are read as half as many complex values, whose spectrum is then untangled. */
function evenRealFft(length: number): RealFft {
  const forward = complexFft(length / 2);
  const inverse = complexFft(length / 2, true);
  const roots = rootsOfUnity(length, length / 2);
  const work = allocateArray(Float64Array, length);
  return {
    forward(samples, bins) {
      work.set(samples);
      forward(work);
      bins[0] = work[0] + work[1];
      bins[length] = work[0] - work[1];
      bins[1] = bins[length + 1] = 0;
      for (let i = 2, j = length - 2; i < length; i += 2, j -= 2) {
        const oddR = work[i + 1] + work[j + 1];
        const oddI = work[j] - work[i];
        bins[i] = (work[i] + work[j] + oddR * roots[i] - oddI * roots[i + 1]) / 2;
        bins[i + 1] = (work[i + 1] - work[j + 1] + oddR * roots[i + 1] + oddI * roots[i]) / 2;
      }
    },
    inverse(bins, samples) {
      samples[0] = bins[0] + bins[length];
      samples[1] = bins[0] - bins[length];
      for (let i = 2, j = length - 2; i < length; i += 2, j -= 2) {
        const gapR = bins[i] - bins[j];
        const gapI = bins[i + 1] + bins[j + 1];
        samples[i] = bins[i] + bins[j] - (gapI * roots[i] - gapR * roots[i + 1]);
        samples[i + 1] = bins[i + 1] - bins[j + 1] + (gapR * roots[i] + gapI * roots[i + 1]);
      }
      inverse(samples);
    },
  };
}

function oddRealFft(length: number): RealFft {
  const transform = complexFft(length);
  const work = allocateArray(Float64Array, 2 * length);
  return {
    forward(samples, bins) {
      work.fill(0);
      for (let i = 0; i < length; i++) work[2 * i] = samples[i];
      transform(work);
      for (let i = 0; i <= length; i++) bins[i] = work[i];
      bins[1] = 0;
    },
    inverse(bins, samples) {
      // The result is real, so it equals the forward transform of the conjugate spectrum.
      work[0] = bins[0];
      work[1] = 0;
      for (let i = 2, j = 2 * length - 2; i < length; i += 2, j -= 2) {
        work[i] = work[j] = bins[i];
        work[i + 1] = -bins[i + 1];
        work[j + 1] = bins[i + 1];
      }
      transform(work);
      for (let i = 0; i < length; i++) samples[i] = work[2 * i];
    },
  };
}

/** The transforms of `length` real values. The length is positive. */
export const realFft = cachedByLength((length) => (length % 2 ? oddRealFft(length) : evenRealFft(length)));
