// Layers over examples of [length, width].
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Input } from '../../eager/execute.js';
import { ops } from '../../eager/ops.js';
import { checkOptions } from '../../core/options.js';
import { tensorOf } from '../../eager/variable.js';
import { positiveInteger } from '../checks.js';
import { projection } from './basic.js';
import { requireRank, widthOf, type Layer } from './layer.js';

export interface AttentionOptions {
  /** Lets each position see only itself and those before it. */
  readonly causal?: boolean;
}

/** Finite, so that a row that is masked in full gives no NaN. */
const HIDDEN_SCORE = -1e9;

/** @internal */
export const maskOf = (mask: Input): Tensor => ops.ensureShape(tensorOf(mask, 'bool'), { shape: [-1, -1] });

const dimensionOf = (x: Tensor, axis: number): Tensor => ops.gatherV2(ops.shape(x), axis, 0);
const positionsOf = (x: Tensor): Tensor => ops.range(0, dimensionOf(x, 1), 1);

/** Multi-head self-attention. By default the heads divide the input's width among them. */
export function attention(heads: number, headWidth?: number, options: AttentionOptions = {}): Layer {
  checkOptions('attention', options, { causal: 'boolean' });
  positiveInteger(heads, 'attention: heads');
  if (headWidth !== undefined) positiveInteger(headWidth, 'attention: headWidth');
  return {
    kind: 'attention',
    build(shape, scope) {
      requireRank(shape, ['length', 'width']);
      const width = widthOf(shape);
      const depth = headWidth ?? width / heads;
      if (!Number.isInteger(depth)) throw invalidArgument(`${heads} heads do not divide a width of ${width}`);
      const [query, key, value] = ['query', 'key', 'value'].map((name) =>
        projection(scope.child(name), shape, heads * depth),
      );
      const output = projection(scope.child('output'), [shape[0], heads * depth], width);
      return {
        shape,
        apply(x, { mask }) {
          const withLast = (y: Tensor, last: number[]): Tensor =>
            ops.reshape(y, ops.pack([dimensionOf(x, 0), dimensionOf(x, 1), ...last]));
          const byHead = (y: Tensor): Tensor => ops.transpose(withLast(y, [heads, depth]), [0, 2, 1, 3]);
          let scores = ops.batchMatMulV2(byHead(ops.mul(query(x), depth ** -0.5)), byHead(key(x)), { adjY: true });
          if (options.causal) {
            const positions = positionsOf(x);
            scores = ops.selectV2(ops.greaterEqual(ops.expandDims(positions, 1), positions), scores, HIDDEN_SCORE);
          }
          if (mask !== undefined)
            scores = ops.selectV2(ops.expandDims(ops.expandDims(maskOf(mask), 1), 1), scores, HIDDEN_SCORE);
          const mixed = ops.batchMatMulV2(ops.softmax(scores), byHead(value(x)));
          return output(withLast(ops.transpose(mixed, [0, 2, 1, 3]), [heads * depth]));
        },
      };
    },
  };
}

/** Adds a learnt vector to each position of a sequence of at most `maxLength`. */
export function positionEmbedding(maxLength: number): Layer {
  positiveInteger(maxLength, 'positionEmbedding: maxLength');
  return {
    kind: 'positionEmbedding',
    build(shape, scope) {
      requireRank(shape, ['length', 'width']);
      if (shape[0] > maxLength) throw invalidArgument(`the length ${shape[0]} is more than ${maxLength}`);
      const table = scope.uniform('embeddings', [maxLength, widthOf(shape)], 0.05);
      return { shape, apply: (x) => ops.addV2(x, ops.slice(table, [0, 0], ops.pack([dimensionOf(x, 1), -1]))) };
    },
  };
}
