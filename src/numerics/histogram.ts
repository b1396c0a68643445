// TensorFlow's default histogram, whose buckets grow by a tenth on each side of zero.

export interface Histogram {
  min: number;
  max: number;
  num: number;
  sum: number;
  sumSquares: number;
  /** Each bucket counts the values below its limit that the one before does not. */
  bucketLimit: number[];
  bucket: number[];
}

function bucketLimits(): number[] {
  const positive: number[] = [];
  for (let limit = 1e-12; limit < 1e20; limit *= 1.1) positive.push(limit);
  positive.push(Number.MAX_VALUE);
  return [...positive.map((limit) => -limit).reverse(), 0, ...positive];
}

/** `values` are finite. A run of empty buckets becomes one. */
export function histogramOf(values: ArrayLike<number>): Histogram {
  const limits = bucketLimits();
  const counts = new Float64Array(limits.length);
  const result: Histogram = {
    min: Number.MAX_VALUE,
    max: -Number.MAX_VALUE,
    num: values.length,
    sum: 0,
    sumSquares: 0,
    bucketLimit: [],
    bucket: [],
  };
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    let low = 0;
    for (let high = limits.length - 1; low < high;) {
      const middle = (low + high) >> 1;
      if (limits[middle] > value) high = middle;
      else low = middle + 1;
    }
    counts[low]++;
    if (value < result.min) result.min = value;
    if (value > result.max) result.max = value;
    result.sum += value;
    result.sumSquares += value * value;
  }
  counts.forEach((count, i) => {
    if (!count && i + 1 < counts.length && !counts[i + 1]) return;
    result.bucketLimit.push(limits[i]);
    result.bucket.push(count);
  });
  return result;
}
