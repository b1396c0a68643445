// The files of named tensors that commands read and write.
import { extname } from 'node:path';
import { kindOf, type DType } from '../core/dtype.js';
import type { TensorLike } from '../core/literal.js';
import { recordOf } from '../core/records.js';
import { invalidArgument, locate, messageOf } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { encodeText } from '../core/text.js';
import { fromNumbers, numbersOf } from '../core/values.js';
import { refuseFailedDownload } from '../formats/identify.js';
import { decodeNpy, isNpy } from '../formats/npy.js';
import { decodeNpz, encodeNpz } from '../formats/npz.js';
import { isZip } from '../formats/zip.js';
import { disk } from '../platform/disk.js';
import { jsonOf, literalOf, parseJson } from './json.js';

/** The name of the one value in a file that names none. */
export const UNNAMED = '';

function decodeValues(bytes: Uint8Array): Map<string, unknown> {
  if (isZip(bytes)) return decodeNpz(bytes);
  if (isNpy(bytes)) return new Map([[UNNAMED, decodeNpy(bytes)]]);
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    throw invalidArgument(`not .npz, .npy, or JSON in UTF-8 (${messageOf(error)})`);
  }
  const parsed = parseJson(text);
  const hasNames = typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed);
  return new Map(hasNames ? Object.entries(parsed) : [[UNNAMED, parsed]]);
}

/** Tensors from an .npz or .npy file, or parsed values from a JSON file. */
export function readValues(path: string): Map<string, unknown> {
  const bytes = disk.readFile(path);
  refuseFailedDownload(bytes, path);
  try {
    return decodeValues(bytes);
  } catch (error) {
    throw locate(error, path);
  }
}

/** What a value from `readValues` stands for. Only the dtypes that NumPy lacks are converted to. */
export function inputOf(value: unknown, dtype: DType): TensorLike {
  if (!(value instanceof Tensor)) return literalOf(value, dtype);
  const isStandIn =
    dtype === 'bfloat16' ? value.dtype === 'float32' : kindOf(dtype) === 'quantized' && dtype === `q${value.dtype}`;
  return isStandIn ? fromNumbers(dtype, value.shape, numbersOf(value)) : value;
}

type Outputs = Readonly<Record<string, Tensor>>;

/** Chooses the format now, so that a wrong name is refused before the model runs. */
export function writerFor(path: string): (outputs: Outputs) => void {
  const extension = extname(path).toLowerCase();
  if (extension === '.npz') return (outputs) => disk.writeFile(path, encodeNpz(Object.entries(outputs)));
  if (extension !== '.json')
    throw invalidArgument(`cannot tell the format of ${path}: --output must end in .npz or .json`);
  return (outputs) => {
    const values = recordOf(Object.entries(outputs).map(([name, tensor]) => [name, jsonOf(tensor)]));
    disk.writeFile(path, encodeText(`${JSON.stringify(values)}\n`));
  };
}
