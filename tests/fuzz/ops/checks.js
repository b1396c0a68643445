// What counts as a finding.
import { byteWidthOf, slotsOf } from '../../../dist/core/dtype.js';
import { formatShape, formatSpec, isCompatible } from '../../../dist/core/shape.js';
import { StatusError, Tensor } from '../../../dist/index.js';
import { sizeOf } from './values.js';

export const LIMITS = { memoryBytes: 2 ** 23, timeoutMs: 500, imagePixels: 2 ** 20, callDepth: 50 };

/** The refusals to which TensorFlow itself gives the code `INTERNAL`. */
const INTERNAL_IN_TENSORFLOW = [
  /matches none of the input's entries/,
  /an image cannot be empty/,
  /the dense table has no free bucket/,
  /the source, '.*', is not initialized/,
  /cannot add .* and /,
  /has no zeros/,
  /variable '.*' does not exist/,
  /, not a variable/,
  /does not lie within the shape/,
  /tries gave no normal number/,
];

export class Finding extends Error {}

export function isDeliberate(error) {
  if (!(error instanceof StatusError)) return false;
  let root = error;
  while (root.cause) root = root.cause;
  if ((root instanceof TypeError && !root.code) || root instanceof ReferenceError) return false;
  if (error.code !== 'INTERNAL' && error.code !== 'UNKNOWN') return true;
  return root instanceof StatusError && INTERNAL_IN_TENSORFLOW.some((pattern) => pattern.test(root.message));
}

/** Gives `{ answer }` or `{ refusal }`. Any other end of `work` is a finding. */
export function attempt(way, work) {
  try {
    return { answer: work() };
  } catch (error) {
    if (isDeliberate(error)) return { refusal: error };
    let root = error;
    while (root.cause) root = root.cause;
    if (root instanceof Finding) throw root;
    throw new Finding(`${error.code ?? error.name} ${way}: ${error.message}`, { cause: root });
  }
}

function flawOf(tensor) {
  if (!(tensor instanceof Tensor)) return 'is no tensor';
  const { dtype, shape, elements } = tensor;
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) return 'has an impossible shape';
  if (elements.length !== sizeOf(shape) * slotsOf(dtype)) return `has ${elements.length} elements`;
  if (elements.constructor !== Tensor.allocate(dtype, []).elements.constructor)
    return `is a ${elements.constructor.name}`;
  if (tensor.size * byteWidthOf(dtype) > LIMITS.memoryBytes) return 'is larger than the memory limit';
  if (dtype === 'bool' && elements.some((item) => item > 1)) return 'has a boolean that is not 0 or 1';
  const isElement = (item) => (dtype === 'string' ? item instanceof Uint8Array : item?.describe);
  if (Array.isArray(elements) && elements.findIndex((item) => !isElement(item)) >= 0) return 'has a missing element';
  return undefined;
}

export function checkSound(tensor, what) {
  const flaw = flawOf(tensor);
  if (flaw) throw new Finding(`${what} ${flaw}: ${formatSpec(tensor)}`);
}

export function checkInferred(tensor, shape, what) {
  if (shape?.some((size) => !Number.isInteger(size) || size < -1) || !isCompatible(shape, tensor.shape))
    throw new Finding(`${what} has shape ${formatShape(tensor.shape)}, but ${formatShape(shape)} was inferred`);
}

function contentOf({ shape, elements, dtype }) {
  if (Array.isArray(elements))
    return `${shape} ${dtype === 'string' ? elements.map((bytes) => Buffer.from(bytes).toString('hex')) : ''}`;
  return `${shape} ${Buffer.from(elements.buffer, elements.byteOffset, elements.byteLength).toString('latin1')}`;
}

/** Gives a function that throws if one of `tensors` has changed since. */
export function watchForChange(tensors) {
  const before = tensors.map(contentOf);
  return () => {
    const changed = tensors.findIndex((tensor, i) => contentOf(tensor) !== before[i]);
    if (changed >= 0) throw new Finding(`input ${changed} was changed`);
  };
}
