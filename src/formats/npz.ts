// NumPy's format for named arrays: a zip of .npy files.
import { checkDecompressedBytes } from '../core/limits.js';
import { currentLimits } from '../core/meter.js';
import { invalidArgument, locate, resourceExhausted } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { decodeNpy, encodeNpy } from './npy.js';
import { isZip, unpackedSize, zipEntries } from './zip.js';
import { storeInZip } from './zip-writer.js';

export function decodeNpz(bytes: Uint8Array): Map<string, Tensor> {
  if (!isZip(bytes)) throw invalidArgument('not a NumPy .npz file');
  const arrays = new Map<string, Tensor>();
  const entries = zipEntries(bytes);
  checkDecompressedBytes(unpackedSize(entries), currentLimits());
  for (const entry of entries) {
    const name = entry.name.replace(/\.npy$/, '');
    const content = entry.read();
    try {
      arrays.set(name, decodeNpy(content));
    } catch (error) {
      throw locate(error, `'${name}'`);
    }
  }
  return arrays;
}

/** Uncompressed, as `numpy.savez` writes it. */
export function encodeNpz(arrays: Iterable<readonly [string, Tensor]>): Uint8Array {
  const files = [...arrays].map(([name, tensor]) => {
    try {
      return [`${name}.npy`, encodeNpy(tensor)] as const;
    } catch (error) {
      throw locate(error, `'${name}'`);
    }
  });
  const size = files.reduce((sum, [name, bytes]) => sum + 76 + 6 * name.length + bytes.length, 22);
  if (size >= 2 ** 32 || files.length >= 2 ** 16)
    throw resourceExhausted('an .npz file is written with under 4 GiB and 65,536 arrays');
  return storeInZip(Object.fromEntries(files));
}
