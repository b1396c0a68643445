// A typed array answers a read past its end with `undefined` and ignores a write there, so a kernel with a bad index
// gives a wrong number and no error. Here kernels run on proxies of their arrays, which notice.
import { Tensor } from '../../../dist/index.js';

/** Proxies are slow, so longer arrays go unwatched. */
const MAX_WATCHED_LENGTH = 2000;
const SCRATCH_CLASSES = ['Float32Array', 'Float64Array', 'Int32Array'];

let stray;

function checkIndex(array, key, access) {
  if (typeof key === 'string' && /^(-?\d|NaN|-?Infinity|undefined)/.test(key) && !(key in array))
    stray ??= new Error(`a ${access} at ${key} in an array of ${array.length}`);
}

const HANDLER = {
  get(array, key) {
    const value = array[key];
    if (value === undefined) checkIndex(array, key, 'read');
    if (typeof value !== 'function' || key === 'constructor') return value;
    if (key !== 'subarray' && key !== 'slice') return value.bind(array);
    return (from, to) => watched(array[key](from, to));
  },
  set(array, key, value) {
    if (array[key] === undefined) checkIndex(array, key, 'write');
    array[key] = value;
    return true;
  },
};

const watched = (array) =>
  ArrayBuffer.isView(array) && array.length <= MAX_WATCHED_LENGTH ? new Proxy(array, HANDLER) : array;

const CLASS_HANDLER = {
  construct: (Class, args) => watched(new Class(...args)),
  get: (Class, key) => (key === 'from' || key === 'of' ? (...args) => watched(Class[key](...args)) : Class[key]),
};

const elements = Object.getOwnPropertyDescriptor(Tensor.prototype, 'elements');
const classes = Object.fromEntries(SCRATCH_CLASSES.map((name) => [name, globalThis[name]]));
const watchedClasses = Object.fromEntries(
  SCRATCH_CLASSES.map((name) => [name, new Proxy(classes[name], CLASS_HANDLER)]),
);

/** Gives an error for the first access out of bounds that `work` made, if any. */
export function firstStrayAccess(work) {
  stray = undefined;
  Object.assign(globalThis, watchedClasses);
  Object.defineProperty(Tensor.prototype, 'elements', {
    get() {
      return watched(elements.get.call(this));
    },
  });
  try {
    work();
    return stray;
  } finally {
    Object.assign(globalThis, classes);
    Object.defineProperty(Tensor.prototype, 'elements', elements);
  }
}
