// From what was typed or picked to a tensor.
import * as tf from 'millrace';
import type { InputValue } from '../jobs.js';

const sizeOf = (shape: readonly number[]): number => shape.reduce((a, b) => a * b, 1);

/** The last unknown size takes up what is left, and any other is 1. */
function shapeFor(count: number, declared: tf.PartialShape): number[] {
  const shape = (declared ?? [-1]).map((size) => (size < 0 ? 1 : size));
  const open = (declared ?? [-1]).lastIndexOf(-1);
  if (count !== 1 && (open < 0 ? count !== sizeOf(shape) : count % sizeOf(shape)))
    throw new Error(`${count} values do not fill the shape [${declared?.join(', ')}]`);
  return count === 1 || open < 0 ? shape : shape.with(open, count / sizeOf(shape));
}

function elementOf(word: string, dtype: tf.DType): string | number | boolean {
  if (dtype === 'string' || (dtype.includes('int') && /^-?\d+$/.test(word))) return word;
  if (dtype === 'bool' && /^(true|false|0|1)$/i.test(word)) return /^(true|1)$/i.test(word);
  if (dtype === 'bool' || (Number.isNaN(Number(word)) && word !== 'NaN'))
    throw new Error(`'${word}' is not a ${dtype}`);
  return Number(word);
}

/** JSON keeps its shape. A plain list is laid into the input's shape, which a single value fills. */
function fromText(text: string, { dtype, shape }: tf.TensorSpec): tf.Tensor {
  if (text.trim().startsWith('[')) return tf.tensor(JSON.parse(text) as tf.TensorLike, { dtype });
  const words = dtype === 'string' ? text.replace(/\n$/, '').split('\n') : text.split(/[\s,;]+/).filter(Boolean);
  if (!words.length) throw new Error('it has no values');
  return laidOut(tf.tensor(words.map((word) => elementOf(word, dtype)) as tf.TensorLike, { dtype }), shape);
}

function laidOut(flat: tf.Tensor, declared: tf.PartialShape): tf.Tensor {
  const shape = shapeFor(flat.shape[0], declared);
  return flat.shape[0] === sizeOf(shape) ? tf.ops.reshape(flat, shape) : tf.ops.fill(shape, tf.ops.reshape(flat, []));
}

export function tensorOf(name: string, value: InputValue, spec: tf.TensorSpec): tf.Tensor {
  try {
    if ('text' in value) return fromText(value.text, spec);
    if ('encoded' in value) return laidOut(tf.Tensor.fromBytes('string', [1], [value.encoded]), spec.shape);
    return tf.ops.cast(tf.tensor(value.pixels, { shape: value.shape }), { dstT: spec.dtype });
  } catch (cause) {
    throw new Error(`Input '${name}': ${(cause as Error).message}`, { cause });
  }
}
