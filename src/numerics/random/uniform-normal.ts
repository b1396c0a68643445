// Uniform and normal numbers from a Philox stream, drawn in TensorFlow's order.
import type { DType, FloatArray } from '../../core/dtype.js';
import type { Philox } from './philox.js';

/** Gives the next number of a sequence. */
export type Draw = () => number;

/** How many blocks each output may use, where that number varies. */
export const BLOCKS_PER_OUTPUT = 256;

export const LEAST_FOR_LOGARITHM = 1e-7;

export const FRACTION_BITS: Partial<Record<DType, number>> = { float32: 23, float16: 10, bfloat16: 7 };

/** How many floats of `dtype` one block gives. */
export const floatsPerBlock = (dtype: DType): number => (dtype === 'float64' ? 2 : 4);

/** Numbers in [0, 1), whose fraction bits are the low bits of one word, or of two. */
export function uniforms(stream: Philox, dtype: DType): Draw {
  if (dtype === 'float64') return () => ((stream.word() & 0xfffff) * 2 ** 32 + stream.word()) * 2 ** -52;
  const count = 2 ** FRACTION_BITS[dtype]!;
  return () => (stream.word() & (count - 1)) / count;
}

/** Writes two normal numbers to `pair`, by the Box-Muller transform. All but float64 work in float32. */
function normalPairs(stream: Philox, dtype: DType): (pair: Float64Array) => void {
  const isDouble = dtype === 'float64';
  const uniform = uniforms(stream, isDouble ? dtype : 'float32');
  const round = isDouble ? Number : Math.fround;
  const least = round(LEAST_FOR_LOGARITHM);
  return (pair) => {
    const radius = round(Math.sqrt(-2 * round(Math.log(Math.max(uniform(), least)))));
    const angle = round(2 * Math.PI * uniform());
    pair[0] = round(round(Math.sin(angle)) * radius);
    pair[1] = round(round(Math.cos(angle)) * radius);
  };
}

export function normals(stream: Philox, dtype: DType): Draw {
  const [drawPair, pair] = [normalPairs(stream, dtype), new Float64Array(2)];
  let drawn = 0;
  return () => {
    if (!(drawn & 1)) drawPair(pair);
    return pair[drawn++ & 1];
  };
}

/** Normal numbers within two standard deviations. Each block's worth of outputs has its own part of the stream. */
export function truncatedNormals(stream: Philox, dtype: DType): Draw {
  const [drawPair, pair] = [normalPairs(stream, dtype), new Float64Array(2)];
  const groupSize = floatsPerBlock(dtype);
  let [given, used] = [0, 2];
  return () => {
    if (given % groupSize === 0) {
      stream.seek((given * BLOCKS_PER_OUTPUT) / 4);
      used = 2;
    }
    given++;
    for (;;) {
      if (used === 2) {
        drawPair(pair);
        used = 0;
      }
      const value = pair[used++];
      if (Math.abs(value) < 2) return value;
    }
  };
}

/** The same numbers with each pair swapped, as TensorFlow's rejection samplers take them. */
export function swappedPairs(draw: Draw): Draw {
  let held: number | undefined;
  return () => {
    const value = held;
    held = value === undefined ? draw() : undefined;
    return value ?? draw();
  };
}

export function fillWith(draw: Draw, values: FloatArray, from: number, to: number): void {
  for (let i = from; i < to; i++) values[i] = draw();
}
