// Tensors as TensorFlow's C API prints them.
import { formatGeneral } from './decimal.js';
import { isComplex, isHalf, kindOf, type DType, type TypedArray } from './dtype.js';
import { HALF_CODECS } from './half.js';
import { stridesOf } from './shape.js';
import { DeviceStorage } from './storage.js';
import type { Tensor } from './tensor.js';
import { decodeText } from './text.js';

const MAX_VALUE_LENGTH = 100;
/** How many entries are shown at each end of a dimension. */
const EDGE_ITEMS = 3;
const RENAMED: Partial<Record<DType, string>> = { float16: 'half', float32: 'float', float64: 'double' };

/** Few digits where they read back as the same value, and otherwise enough. */
function formatFloat(value: number, isDouble: boolean): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value > 0 ? 'inf' : '-inf';
  if (value < 0 || Object.is(value, -0)) return `-${formatFloat(-value, isDouble)}`;
  const short = formatGeneral(value, isDouble ? 15 : 6);
  const readBack = isDouble ? Number(short) : Math.fround(Number(short));
  return readBack === value ? short : formatGeneral(value, isDouble ? 17 : 9);
}

function elementFormatter(tensor: Tensor): (index: number) => string {
  const { elements } = tensor;
  if (Array.isArray(elements)) {
    return (i) => {
      const item = elements[i];
      if (!(item instanceof Uint8Array)) return item.describe();
      return JSON.stringify(decodeText(item.subarray(0, 4 * MAX_VALUE_LENGTH)));
    };
  }
  return numberFormatter(tensor);
}

export function numberFormatter(tensor: Tensor): (index: number) => string {
  const { dtype } = tensor;
  const elements = tensor.elements as TypedArray;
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
  return tensor.size ? nestedText(tensor, format, EDGE_ITEMS, MAX_VALUE_LENGTH) : '[]';
}

/** Values in brackets, with `edgeItems` at each end of a dimension. It stops soon after `maxLength` characters. */
export function nestedText(
  tensor: Tensor,
  format: (index: number) => string,
  edgeItems: number,
  maxLength: number,
): string {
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
    for (let i = 0; i < shape[axis] && text.length <= maxLength; i++) {
      if (i || !edgeItems) text += gap;
      if (i === edgeItems && shape[axis] > 2 * edgeItems) {
        text += edgeItems ? `...${gap}` : '...';
        i = shape[axis] - edgeItems;
        if (!edgeItems) break;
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
