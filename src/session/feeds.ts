// What a caller feeds a run, local or remote.
import { toTensor, type TensorLike } from '../core/literal.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { Output } from '../graph/operation.js';

/** Tensors, or literals that stand for them, by name. */
export type Feeds = Readonly<Record<string, TensorLike>>;

export function feedNamesOf(feeds: Feeds): string[] {
  if (typeof feeds !== 'object' || feeds === null || Symbol.iterator in feeds)
    throw invalidArgument("feeds must be an object, such as { 'x:0': tensor }");
  return Object.keys(feeds);
}

/** For feeds that go by position. */
export function checkFeedCount(feeds: readonly Output[], values: readonly TensorLike[]): void {
  if (Array.isArray(values) && values.length === feeds.length) return;
  const given = Array.isArray(values) ? values.length : 'no array';
  throw invalidArgument(`expected an array of ${feeds.length} feeds (${feeds.join(', ')}), but got ${given}`);
}

/** Shapes go unchecked, as in TensorFlow. `adopt` may replace a resource's handle. */
export function feedTensor(feed: Output, value: TensorLike, adopt?: (handle: Tensor) => Tensor): Tensor {
  const dtype = feed.knownDType;
  if (value instanceof Tensor && value.dtype === dtype && dtype !== 'resource') return value;
  try {
    if (dtype !== 'resource') return toTensor(value, dtype);
    const handle = value instanceof Uint8Array ? Tensor.fromBytes(dtype, [], value) : toTensor(value, dtype);
    return adopt?.(handle) ?? handle;
  } catch (error) {
    throw locate(error, `feed '${feed.name}'`);
  }
}
