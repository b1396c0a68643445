import { toTensor, type TensorLike } from '../core/literal.js';
import { isPlainObject, recordOf } from '../core/records.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { disk } from '../platform/disk.js';
import { diskPathOf } from '../platform/place.js';
import { decodeNpz, encodeNpz } from './npz.js';

/** The arrays of a NumPy `.npz` file, by name. */
export async function readNpz(file: string | URL): Promise<Record<string, Tensor>> {
  const path = diskPathOf(file);
  const bytes = disk.readFile(path);
  try {
    return recordOf(decodeNpz(bytes));
  } catch (error) {
    throw locate(error, path);
  }
}

/** Writes a file that `numpy.load` opens. It replaces an older one as a whole, or not at all. */
export async function writeNpz(file: string | URL, arrays: Readonly<Record<string, TensorLike>>): Promise<void> {
  const path = diskPathOf(file);
  if (!isPlainObject(arrays)) throw invalidArgument('writeNpz takes an object of tensors by name');
  const entries = Object.entries(arrays).map(async ([name, value]) => {
    try {
      return [name, await toTensor(value).toHost()] as const;
    } catch (error) {
      throw locate(error, `'${name}'`);
    }
  });
  disk.writeFile(path, encodeNpz(await Promise.all(entries)));
}
