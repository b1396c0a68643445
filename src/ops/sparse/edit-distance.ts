// The Levenshtein distance between the rows of two sparse tensors.
import { allocateArray } from '../../core/meter.js';
import { formatShape, mergeDims, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { keysOf, type Key } from '../array/keys.js';
import { knownSizes, type Operand } from '../array/operands.js';
import { SparseTensor, requireRank, sparseSizes } from './sparse-tensor.js';

function levenshtein(a: readonly Key[], b: readonly Key[], environment: Environment): number {
  const distances = allocateArray(Int32Array, b.length + 1).map((_, j) => j);
  for (let i = 0; i < a.length; i++) {
    if (i % 256 === 255) environment.checkDeadline();
    let diagonal = distances[0]++;
    for (let j = 1; j <= b.length; j++) {
      const above = distances[j];
      distances[j] = Math.min(above + 1, distances[j - 1] + 1, diagonal + (a[i] === b[j - 1] ? 0 : 1));
      diagonal = above;
    }
  }
  return distances[b.length];
}

function distanceShape(inputs: readonly Operand[]): PartialShape {
  requireRank(
    mergeDims(sparseSizes(inputs).rank, sparseSizes(inputs.slice(3)).rank, 'the ranks of hypothesis and truth'),
    2,
  );
  const [a, b] = [knownSizes(inputs[2], 'hypothesis_shape'), knownSizes(inputs[5], 'truth_shape')];
  return a && b && a.slice(0, -1).map((size, axis) => (size < 0 || b[axis] < 0 ? -1 : Math.max(size, b[axis])));
}

/** The rows that have values, by their place in a result of `shape`. */
function sequencesOf(sparse: SparseTensor, shape: readonly number[]): Map<number, Key[]> {
  const [keys, sequences] = [keysOf(sparse.values), new Map<number, Key[]>()];
  sparse.rowNumbers([...shape, Infinity]).forEach((row, entry, rows) => {
    if (entry && row < rows[entry - 1]) throw invalidArgument(`indices[${entry}] is out of order`);
    if (!sequences.has(row)) sequences.set(row, []);
    sequences.get(row)!.push(keys[entry]);
  });
  return sequences;
}

implementOp('EditDistance', {
  shape: ({ inputs }) => [distanceShape(inputs)],
  kernel({ attrs, environment }, inputs) {
    const result = Tensor.allocate('float32', distanceShape(inputs)!);
    if (!result.size) throw invalidArgument(`the result would be empty, with shape ${formatShape(result.shape)}`);
    const [hypotheses, truths] = [inputs, inputs.slice(3)].map((triple) =>
      sequencesOf(new SparseTensor(triple), result.shape),
    );
    for (const row of new Set([...hypotheses.keys(), ...truths.keys()])) {
      const truth = truths.get(row) ?? [];
      result.elements[row] =
        levenshtein(hypotheses.get(row) ?? [], truth, environment) / (attrs.normalize ? truth.length : 1);
    }
    return [result];
  },
});

implementGradient('EditDistance', noGradient);
