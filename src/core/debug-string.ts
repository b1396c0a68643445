// Tensors as TensorFlow's C API prints them.
import { isComplex, isHalf, kindOf, type DType } from './dtype.js';
import { HALF_CODECS } from './half.js';
import { stridesOf } from './shape.js';
import { DeviceStorage } from './storage.js';
import type { Tensor } from './tensor.js';
import { decodeText } from './text.js';

const MAX_VALUE_LENGTH = 100;
/** How many entries are shown at each end of a dimension. */
const EDGE_ITEMS = 3;
const RENAMED: Partial<Record<DType, string>> = { float16: 'half', float32: 'float', float64: 'double' };

/** C's `%.{digits}g`. */
function formatGeneral(value: number, digits: number): string {
  const [mantissa, power] = value.toExponential(digits - 1).split('e');
  const exponent = Number(power);
  const trimmed = (text: string): string => (text.includes('.') ? text.replace(/\.?0*$/, '') : text);
  if (exponent >= -4 && exponent < digits) return trimmed(value.toFixed(digits - 1 - exponent));
  return `${trimmed(mantissa)}e${power[0]}${power.slice(1).padStart(2, '0')}`;
}

/** Few digits where they read back as the same value, and otherwise enough. */
function formatFloat(value: number, isDouble: boolean): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (Object.is(value, -0)) return '-0';
  const short = formatGeneral(value, isDouble ? 15 : 6);
  const readBack = isDouble ? Number(short) : Math.fround(Number(short));
  return readBack === value ? short : formatGeneral(value, isDouble ? 17 : 9);
}

function elementFormatter({ dtype, elements }: Tensor): (index: number) => string {
  if (Array.isArray(elements)) {
    return (i) => {
      const item = elements[i];
      if (!(item instanceof Uint8Array)) return item.describe();
      return JSON.stringify(decodeText(item.subarray(0, 4 * MAX_VALUE_LENGTH)));
    };
  }
  const float = (i: number): string => formatFloat(Number(elements[i]), elements.BYTES_PER_ELEMENT === 8);
  if (isComplex(dtype)) return (i) => `(${float(2 * i)},${float(2 * i + 1)})`;
  if (isHalf(dtype)) return (i) => formatFloat(HALF_CODECS[dtype].decode(Number(elements[i])), false);
  return kindOf(dtype) === 'float' ? float : (i) => String(elements[i]);
}

/** The values, abbreviated. It stops soon after it has more than a debug string can hold. */
export function summarizeValues(tensor: Tensor): string {
  const { storage } = tensor;
  if (storage instanceof DeviceStorage && storage.summarize) return storage.summarize();
  const format = elementFormatter(tensor);
  if (!tensor.size) return '[]';
  const { shape } = tensor;
  const strides = stridesOf(shape);
  let text = '';
  const append = (axis: number, offset: number): void => {
    if (axis === shape.length) {
      text += format(offset);
      return;
    }
    const gap = axis === shape.length - 1 ? ' ' : '\n'.repeat(shape.length - axis - 1) + ' '.repeat(axis + 1);
    text += '[';
    for (let i = 0; i < shape[axis] && text.length <= MAX_VALUE_LENGTH; i++) {
      if (i) text += gap;
      if (i === EDGE_ITEMS && shape[axis] > 2 * EDGE_ITEMS) {
        text += `...${gap}`;
        i = shape[axis] - EDGE_ITEMS;
      }
      append(axis + 1, offset + i * strides[axis]);
    }
    text += ']';
  };
  append(0, 0);
  return text;
}

function orError(what: string, compute: () => string): string {
  try {
    return compute();
  } catch {
    return `<error computing ${what}>`;
  }
}

export function debugString(tensor: Tensor): string {
  const values = orError('value', () => summarizeValues(tensor));
  const shown = values.length > MAX_VALUE_LENGTH ? `${values.slice(0, MAX_VALUE_LENGTH)} [...]` : values;
  const shape = orError('shape', () => `[${tensor.shape.map((size) => (size < 0 ? '?' : size)).join(',')}]`);
  const dtype = `DT_${(RENAMED[tensor.dtype] ?? tensor.dtype).toUpperCase()}`;
  return `TensorHandle(${shown}, shape=${shape}, dtype=${dtype}, device="${tensor.device}")`;
}
