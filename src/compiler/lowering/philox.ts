// Philox on lanes: each lane computes one block of four words.
import { SIGN_BIT } from '../../codegen/vector-math.js';
import type { LaneOp } from '../../codegen/kernels/lane-ops.js';
import { range } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import { KEY_STEP_A, KEY_STEP_B, MULTIPLIER_A, MULTIPLIER_B, ROUNDS } from '../../numerics/random/philox.js';
import { CircuitWriter, type Value } from '../primitives/circuit.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed, permuted, sliced } from '../primitives/view.js';

/** Makes four numbers of a block's words. */
export type Distribution = (writer: CircuitWriter, words: readonly Value[]) => Value[];

const BLOCK_WORDS = 4;
/** A block's position is the sum of two short tables' entries: where its row starts, and its place in the row. */
const ROW_BLOCKS = 256;

/** The four words of a counter, `blocks` later. */
function advanced(writer: CircuitWriter, [lowest, ...higher]: readonly Value[], blocks: Value): Value[] {
  const words = [writer.apply('addInt', lowest, blocks)];
  const [after, before] = [words[0], lowest].map((word) => writer.apply('xor', word, writer.int(SIGN_BIT)));
  // A mask is -1.
  let carry = writer.apply('lessInt', after, before);
  for (const word of higher) {
    words.push(writer.apply('subtractInt', word, carry));
    carry = writer.apply('and', carry, writer.apply('equalInt', word, writer.int(-1)));
  }
  return words;
}

function mixed(writer: CircuitWriter, [keyA, keyB]: readonly Value[], [a, b, c, d]: readonly Value[]): Value[] {
  const by = (op: LaneOp, word: Value, constant: number): Value => writer.apply(op, word, writer.int(constant));
  const xor = (...words: Value[]): Value => words.reduce((x, y) => writer.apply('xor', x, y));
  for (let round = 0; round < ROUNDS; round++) {
    if (round) [keyA, keyB] = [by('addInt', keyA, KEY_STEP_A), by('addInt', keyB, KEY_STEP_B)];
    [a, b, c, d] = [
      xor(by('multiplyHigh', c, MULTIPLIER_B), b, keyA),
      by('multiplyInt', c, MULTIPLIER_B),
      xor(by('multiplyHigh', a, MULTIPLIER_A), d, keyB),
      by('multiplyInt', a, MULTIPLIER_A),
    ];
  }
  return [a, b, c, d];
}

/** The first `count` numbers of the stream whose `start` is these six scalars. */
export function streamOf(
  graph: PrimitiveGraph,
  start: readonly View[],
  count: number,
  distribution: Distribution,
): View {
  const blocks = Math.ceil(count / BLOCK_WORDS);
  const [rows, columns] = [Math.ceil(blocks / ROW_BLOCKS), Math.min(blocks, ROW_BLOCKS)];
  if (graph.isTooLarge(count)) throw new Refusal(`a tensor has ${count} elements`);
  const steps = (length: number, step: number): View =>
    graph.constant(
      vector(
        'int32',
        Int32Array.from({ length }, (_, i) => i * step),
      ),
    );
  const args = [expanded(steps(rows, columns), 1), steps(columns, 1), ...start];

  const writer = new CircuitWriter();
  const [row, column, keyA, keyB, ...counter] = args.map((_, element) => ({ element }));
  const words = mixed(writer, [keyA, keyB], advanced(writer, counter, writer.apply('addInt', row, column)));
  const circuit = writer.finish(args.length, distribution(writer, words));
  const planes = graph.stencil(circuit, args, [BLOCK_WORDS, rows, columns], (whole) =>
    range(BLOCK_WORDS).map((word) => indexed(whole, 0, word)),
  );

  // A kernel of its own interleaves them. Fused, it would shorten the vectors of whatever follows.
  const inOrder = permuted(planes, [1, 2, 0]);
  const copy = new CircuitWriter().finish(1, [{ element: 0 }]);
  const numbers = blocks === 1 ? planes : graph.stencil(copy, [inOrder], inOrder.shape, (whole) => [whole]);
  return sliced(graph.reshape(numbers, [numbers.source.size]), 0, 0, count);
}
