import { byteWidthOf, type TypedArray } from '../../core/dtype.js';
import { bytesOf } from '../../core/elements.js';
import { sizeOf, withRank, withRankAtLeast } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { stringOf, stringsOf, wordsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { fingerprint64 } from '../../numerics/hash/farmhash.js';
import { hash64 } from '../../numerics/hash/hash64.js';
import { sipHasher } from '../../numerics/hash/siphash.js';
import { remainderBy, Word64 } from '../../numerics/hash/word64.js';

export type Hasher = (bytes: Uint8Array, hash: Word64) => Word64;

/** The hash of each string as an int64; with `bucketCount`, its remainder. */
export function hashStrings(input: Tensor, hasher: Hasher, bucketCount?: number | bigint): Tensor {
  const result = Tensor.allocate('int64', input.shape);
  const [strings, words, hash] = [stringsOf(input), wordsOf(result), new Word64()];
  const reduce = bucketCount ? remainderBy(bucketCount) : undefined;
  for (let i = 0; i < strings.length; i++) {
    hasher(strings[i], hash);
    reduce?.(hash);
    hash.store(words, i);
  }
  return result;
}

implementOp('StringToHashBucket', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [input]) => [hashStrings(input, hash64, attrs.num_buckets)],
});

implementOp('StringToHashBucketFast', {
  shape: unchangedShapes,
  kernel: ({ attrs }, [input]) => [hashStrings(input, fingerprint64, attrs.num_buckets)],
});

implementOp('StringToHashBucketStrong', {
  shape: unchangedShapes,
  kernel({ attrs: { key, num_buckets } }, [input]) {
    if (key.length !== 2) throw invalidArgument(`the key must have 2 elements, not ${key.length}`);
    return [hashStrings(input, sipHasher(key), num_buckets)];
  },
});

function checkMethod(method: Tensor): void {
  const name = decodeText(stringOf(method, 'the method'));
  if (name !== 'farmhash64') throw invalidArgument(`the method must be 'farmhash64', not '${name}'`);
}

implementOp('Fingerprint', {
  shape({ inputs: [data, method] }) {
    withRank(method.shape, 0, 'the method');
    if (method.value) checkMethod(method.value);
    return [[withRankAtLeast(data.shape, 1, 'the data')?.[0] ?? -1, method.value ? 8 : -1]];
  },
  kernel(_, [data, method]) {
    checkMethod(method);
    const [rows] = withRankAtLeast(data.shape, 1, 'the data');
    const isText = data.dtype === 'string';
    if (!isText && !byteWidthOf(data.dtype)) throw invalidArgument(`a ${data.dtype} tensor has no fingerprint`);
    // A row of strings stands for the row of their fingerprints.
    const source = isText ? hashStrings(data, fingerprint64) : data;
    const bytes = bytesOf(source.elements as TypedArray);
    if (isText && data.size === rows) return [Tensor.wrap('uint8', [rows, 8], bytes)];
    const result = Tensor.allocate('uint8', [rows, 8]);
    const [words, hash] = [wordsOf(result), new Word64()];
    const width = sizeOf(data.shape, 1) * byteWidthOf(source.dtype);
    for (let row = 0; row < rows; row++) {
      fingerprint64(bytes.subarray(row * width, (row + 1) * width), hash).store(words, row);
    }
    return [result];
  },
});
