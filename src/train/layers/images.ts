// Layers over examples of [height, width, channels].
import { formatShape, range, type Shape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { ops } from '../../eager/ops.js';
import { checkOptions } from '../../core/options.js';
import { positiveInteger } from '../checks.js';
import { activationOf, activationType } from './activations.js';
import { maskOf } from './attention.js';
import type { DenseOptions } from './basic.js';
import { requireRank, widthOf, type Layer } from './layer.js';

/** For height and width alike, or for each. */
type Pair = number | readonly [number, number];

export interface WindowOptions {
  /** By default 1 for a convolution, and the window's size for a pool. */
  readonly strides?: Pair;
  /** By default `valid`, which pads nothing. */
  readonly padding?: 'valid' | 'same';
}

function pairOf(given: Pair, what: string): number[] {
  const pair: unknown[] = Array.isArray(given) ? given : [given, given];
  if (pair.length !== 2) throw invalidArgument(`${what} must be one number or two`);
  return pair.map((value) => positiveInteger(value, what));
}

class Window {
  readonly size: number[];
  readonly attrs: { strides: number[]; padding: 'VALID' | 'SAME' };

  constructor(kind: string, size: Pair, strides: Pair, padding = 'valid') {
    const upper = padding.toUpperCase();
    if (upper !== 'VALID' && upper !== 'SAME')
      throw invalidArgument(`${kind}: padding must be 'valid' or 'same', not '${padding}'`);
    this.size = pairOf(size, `${kind}: size`);
    this.attrs = { strides: [1, ...pairOf(strides, `${kind}: strides`), 1], padding: upper };
  }

  outputShape(input: Shape, channels = input[2]): Shape {
    requireRank(input, ['height', 'width', 'channels']);
    const { strides, padding } = this.attrs;
    const lengths = this.size.map((size, axis) => {
      if (input[axis] < 0) return -1;
      const positions = padding === 'SAME' ? input[axis] : input[axis] - size + 1;
      if (positions < 1) throw invalidArgument(`a window of ${this.size.join('x')} exceeds ${formatShape(input)}`);
      return Math.ceil(positions / strides[axis + 1]);
    });
    return [...lengths, channels];
  }
}

const windowTypes = (options: WindowOptions | undefined): Record<string, string> => ({
  strides: Array.isArray(options?.strides) ? 'object' : 'number',
  padding: 'string',
});

export function conv2D(filters: number, size: Pair, options: WindowOptions & DenseOptions = {}): Layer {
  checkOptions('conv2D', options, { ...windowTypes(options), activation: activationType(options), useBias: 'boolean' });
  positiveInteger(filters, 'conv2D: filters');
  const window = new Window('conv2D', size, options.strides ?? 1, options.padding);
  const activate = activationOf(options.activation);
  return {
    kind: 'conv2D',
    build(input, scope) {
      const shape = window.outputShape(input, filters);
      const kernel = scope.kernel([...window.size, widthOf(input), filters]);
      const bias = options.useBias === false ? undefined : scope.filled('bias', filters, 0);
      const apply = (x: Tensor): Tensor => {
        const sums = ops.conv2D(x, kernel, window.attrs);
        return activate(bias ? ops.biasAdd(sums, bias) : sums);
      };
      return { shape, apply };
    },
  };
}

function pool(kind: string, op: 'maxPool' | 'avgPool', size: Pair, options: WindowOptions): Layer {
  checkOptions(kind, options, windowTypes(options));
  const window = new Window(kind, size, options.strides ?? size, options.padding);
  const attrs = { ...window.attrs, ksize: [1, ...window.size, 1] };
  return { kind, build: (input) => ({ shape: window.outputShape(input), apply: (x) => ops[op](x, attrs) }) };
}

export const maxPool2D = (size: Pair = 2, options: WindowOptions = {}): Layer =>
  pool('maxPool2D', 'maxPool', size, options);

export const averagePool2D = (size: Pair = 2, options: WindowOptions = {}): Layer =>
  pool('averagePool2D', 'avgPool', size, options);

/** The mean over all axes but the last: of an image's pixels, or of the positions of a sequence that are not masked. */
export function globalAveragePool(): Layer {
  return {
    kind: 'globalAveragePool',
    build(input) {
      if (input.length < 2) requireRank(input, ['length', 'width']);
      const axes = range(input.length).slice(1);
      return {
        shape: input.slice(-1),
        apply(x, { mask }) {
          if (mask === undefined || input.length > 2) return ops.mean(x, axes);
          const weights = ops.expandDims(ops.cast(maskOf(mask), { dstT: x.dtype }), 2);
          return ops.realDiv(ops.sum(ops.mul(x, weights), 1), ops.maximum(ops.sum(weights, 1), 1));
        },
      };
    },
  };
}
