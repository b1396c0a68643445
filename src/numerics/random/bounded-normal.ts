// Normal numbers between any two bounds, after Robert, "Simulation of truncated normal variables".
import type { DType } from '../../core/dtype.js';
import { rounderOf } from '../../core/half.js';
import { internal, invalidArgument } from '../../core/status.js';
import type { Philox } from './philox.js';
import { floatsPerBlock, normals, uniforms, type Draw } from './uniform-normal.js';

export const MAX_TRIES = 1000;
/** With this many deviations between the mean and a bound, plain normal numbers are accepted often enough. */
const WIDE_ENOUGH = 1.3;

/** Gives candidates for a standard normal number in [low, high], a whole number of blocks at a time. NaN is a miss. */
function proposer(stream: Philox, dtype: DType, low: number, high: number): () => number[] {
  const [round, size] = [rounderOf(dtype), floatsPerBlock(dtype)];
  const draws = (draw: Draw, length = size): number[] => Array.from({ length }, draw);
  if ((low < -round(WIDE_ENOUGH) && high >= 0) || (high > round(WIDE_ENOUGH) && low <= 0)) {
    const normal = normals(stream, dtype);
    return () => draws(() => round(normal())).map((z) => (z >= low && z <= high ? z : NaN));
  }
  const uniform = uniforms(stream, dtype);
  const [root, width] = [round(Math.sqrt(round(round(low * low) + 4))), round(high - low)];
  if (width < (2 * Math.exp(0.5 + (low * (low - root)) / 4)) / (low + root)) {
    const peak = low < 0 ? 0 : round(low * low);
    return () =>
      draws(() => round(round(uniform() * width) + low)).map((z) =>
        uniform() <= round(Math.exp(round(peak - round(z * z)) / 2)) ? z : NaN,
      );
  }
  const rate = round(low + root) / 2;
  const exponential = (): number => {
    const z = round(round(-round(Math.log(uniform())) / rate) + low);
    const distance = round(low < rate ? rate - z : low - rate);
    return uniform() <= round(Math.exp(-round(distance * distance) / 2)) && z < high ? z : NaN;
  };
  return () => draws(exponential, size / 2);
}

/** Numbers from one distribution. Candidates that it leaves unused are lost to the stream, as in TensorFlow. */
export function boundedNormals(stream: Philox, dtype: DType, [mean, deviation, min, max]: readonly number[]): Draw {
  if (!(deviation > 0 && min < max && (Number.isFinite(min) || Number.isFinite(max)))) {
    throw invalidArgument(`no normal number with deviation ${deviation} can be drawn between ${min} and ${max}`);
  }
  const round = rounderOf(dtype);
  // Mirrors the distribution where that makes the lower bound the one that matters.
  const [scale, near, far] = min === -Infinity || max < mean ? [-deviation, max, min] : [deviation, min, max];
  const propose = proposer(stream, dtype, round(round(near - mean) / scale), round(round(far - mean) / scale));
  let candidates: number[] = [];
  return () => {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      if (!candidates.length) candidates = propose();
      const z = candidates.shift()!;
      if (!Number.isNaN(z)) return round(z * scale) + mean;
    }
    throw internal(`${MAX_TRIES} tries gave no normal number between ${min} and ${max}`);
  };
}
