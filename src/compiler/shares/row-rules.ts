// How ops treat the first axis of their inputs. An op that has no rule here is never given padded rows.
import type { Shape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { listOf } from '../../core/values.js';
import type { BodyNode, Edge } from '../../graph/body.js';
import { FLOAT_FORMULAS } from '../lowering/elementwise.js';

export interface RowRule {
  /** The inputs whose rows correspond one to one. */
  readonly carriers: readonly number[];
  /** Each row of a result comes from that row of the carriers; or they are summed; or a repeated row changes nothing. */
  readonly effect: 'kept' | 'summed' | 'idempotent';
  /** Its second input names rows of its first, which has a number of its own. */
  readonly looksUp?: boolean;
  /** What only the inputs' shapes can tell. */
  holds?(shapes: readonly Shape[]): boolean;
}

/** `dealt` lists the inputs whose number of rows comes from the data. */
type RuleMaker = (node: BodyNode, dealt: readonly number[]) => RowRule | false;

function intsAt({ node }: Edge): number[] | undefined {
  while (node.op.type === 'Identity') node = node.inputs[0].node;
  return node.op.type === 'Const' ? listOf(node.op.attrs.value as Tensor) : undefined;
}

const are = (dealt: readonly number[], ...wanted: number[]): boolean => dealt.join() === wanted.join();

const ofFirst =
  (holds?: RowRule['holds']): RuleMaker =>
  (_, dealt) =>
    are(dealt, 0) && { carriers: dealt, effect: 'kept', holds };

const hasColumns = ([x]: readonly Shape[]): boolean => x.length > 1;
const isFirstAxis = (axis: number, rank: number): boolean => axis === 0 || axis === -rank;

const broadcasting: RuleMaker = (_, dealt) => ({
  carriers: dealt,
  effect: 'kept',
  holds(shapes) {
    const rank = Math.max(...shapes.map(({ length }) => length));
    return shapes.every((shape, i) =>
      dealt.includes(i) ? shape.length === rank : shape.length < rank || shape[0] === 1,
    );
  },
});

const reducing =
  (overRows?: RowRule['effect']): RuleMaker =>
  ({ inputs }, dealt) => {
    const axes = intsAt(inputs[1]);
    if (!are(dealt, 0) || !axes) return false;
    if (axes.includes(0)) return !!overRows && { carriers: dealt, effect: overRows };
    return { carriers: dealt, effect: 'kept', holds: ([x]) => !axes.some((axis) => isFirstAxis(axis, x.length)) };
  };

const gathering: RuleMaker = ({ op, inputs }, dealt) =>
  !op.attrs.batch_dims &&
  (!inputs[2] || intsAt(inputs[2])?.[0] === 0) && {
    carriers: dealt.includes(1) ? [1] : [],
    effect: dealt.includes(1) ? 'kept' : 'idempotent',
    looksUp: dealt.includes(0),
  };

/** All of the first `count` inputs, along an axis of a result that has `added` more than they. */
function joining(dealt: readonly number[], count: number, axis: number | undefined, added = 0): RowRule | false {
  const holds: RowRule['holds'] = ([x]) => !isFirstAxis(axis!, x.length + added);
  return !!axis && dealt.length === count && dealt.at(-1) === count - 1 && { carriers: dealt, effect: 'kept', holds };
}

const slicing: RuleMaker = ({ op, inputs }, dealt) => {
  const masks = op.attrs as Record<string, number>;
  const strides = intsAt(inputs[3]);
  if (!are(dealt, 0) || !strides || (masks.shrink_axis_mask | masks.new_axis_mask) & 1) return false;
  if (masks.ellipsis_mask & 1) return { carriers: dealt, effect: 'kept', holds: ([x]) => x.length >= strides.length };
  return !!(masks.begin_mask & masks.end_mask & 1) && strides[0] === 1 && { carriers: dealt, effect: 'kept' };
};

const RULES: [types: string, RuleMaker][] = [
  [Object.keys(FLOAT_FORMULAS).join(' '), broadcasting],
  ['Cast Identity StopGradient ZerosLike OnesLike Pow ClipByValue FloorDiv FloorMod SelectV2', broadcasting],
  ['LogicalAnd LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor', broadcasting],
  ['Select', (_, dealt) => are(dealt, 0, 1, 2) && { carriers: dealt, effect: 'kept' }],
  ['BiasAdd Softmax LogSoftmax', ofFirst(hasColumns)],
  // The result is checked to have as many rows, which settles those that change the shape.
  ['Conv2D DepthwiseConv2dNative MaxPool AvgPool ExpandDims Squeeze', ofFirst()],
  ['Reshape', (node, dealt) => intsAt(node.inputs[1])?.[0] === -1 && ofFirst()(node, dealt)],
  ['StridedSlice', slicing],
  ['ConcatV2', ({ inputs }, dealt) => joining(dealt, inputs.length - 1, intsAt(inputs.at(-1)!)?.[0])],
  ['Pack', ({ op, inputs }, dealt) => joining(dealt, inputs.length, op.attrs.axis as number, 1)],
  ['Unpack', ({ op }, dealt) => joining(dealt, 1, op.attrs.axis as number)],
  ['Sum', reducing('summed')],
  ['Max Min All Any', reducing('idempotent')],
  ['Mean Prod ArgMax ArgMin', reducing()],
  ['BiasAddGrad', (_, dealt) => ({ carriers: dealt, effect: 'summed', holds: hasColumns })],
  [
    'MatMul',
    ({ op: { attrs } }, dealt) =>
      attrs.transpose_a
        ? are(dealt, 0, 1) && !attrs.transpose_b && { carriers: dealt, effect: 'summed' }
        : are(dealt, 0) && { carriers: dealt, effect: 'kept' },
  ],
  ['Gather GatherV2 ResourceGather', gathering],
  ['GatherNd', (_, dealt) => are(dealt, 1) && { carriers: dealt, effect: 'kept', holds: ([, x]) => x.length > 1 }],
  // A padded row adds zeros to the first segment.
  ['UnsortedSegmentSum', (_, dealt) => are(dealt, 0, 1) && { carriers: dealt, effect: 'summed' }],
  // If it fails, the run starts again without padding.
  ['Assert', (_, dealt) => !dealt.includes(0) && { carriers: [], effect: 'idempotent' }],
];

let makers: Map<string, RuleMaker> | undefined;

export function rowRuleOf(node: BodyNode, dealt: readonly number[]): RowRule | undefined {
  makers ??= new Map(RULES.flatMap(([types, maker]) => types.split(' ').map((type) => [type, maker])));
  return makers.get(node.op.type)?.(node, dealt) || undefined;
}
