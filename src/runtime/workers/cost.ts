// Which plain ops may leave the calling thread, and when one is likely to take long enough that it should.
import { multiplyDims } from '../../core/shape.js';
import { DeviceStorage } from '../../core/storage.js';
import type { Tensor } from '../../core/tensor.js';
import { stringsOf } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { isSelfContained } from '../../kernel/purity.js';
import { inferOutputs, shapeInputOf } from '../../kernel/shapes.js';

/** These look at less of their inputs than sending them would copy. */
const CHEAPER_THAN_A_COPY = new RegExp(
  '^(Const|IdentityN?|Snapshot|StopGradient|PreventGradient|EnsureShape|PlaceholderWithDefault|Reshape|Squeeze|' +
    'ExpandDims|Bitcast|ShapeN?|Size|Rank|ZerosLike|ExtractJpegShape|(Strided)?Slice|(Ragged)?Gather(V2|Nd)?|' +
    'SparseSegment(Sum|Mean|SqrtN)(WithNumSegments)?)$',
);
/** These can make much of a few numbers. */
const GROWS = /Fill|Tile|Broadcast|OneHot|Range|LinSpace|Pad|Resize|Scatter|ToDense|Stateless|Segment|Bincount/;

// Sizes count the elements of inputs and outputs.
const STRING_SIZE = 16;
/** Below this, times say more about the engine's warm-up than about the op. */
const SMALL = 2 ** 12;
const LARGE = 2 ** 18;
/** Inputs of fewer elements cannot be broadcast to a large output. */
const LEAST_TO_BROADCAST = 2 ** 9;

/** The longest that an op should hold the event loop. */
export const LONGEST_LOCAL_MS = 4;

/** What is known of one node's times. */
export class OpCost {
  static readonly #known = new WeakMap<BoundOp, OpCost | null>();
  readonly #op: BoundOp;
  readonly #grows: boolean;
  #msPerElement = LONGEST_LOCAL_MS / LARGE;

  private constructor(op: BoundOp) {
    this.#op = op;
    this.#grows = GROWS.test(op.type);
  }

  /** Null for an op that stays on the calling thread. */
  static of(op: BoundOp): OpCost | null {
    let cost = OpCost.#known.get(op);
    if (cost === undefined) OpCost.#known.set(op, (cost = mayLeave(op) ? new OpCost(op) : null));
    return cost;
  }

  /** Undefined if an input is not on the host. */
  sizeOf(inputs: readonly Tensor[]): number | undefined {
    let size = 0;
    for (const input of inputs) {
      if (input.storage instanceof DeviceStorage) return undefined;
      if (input.dtype !== 'string') size += input.size;
      else for (const { length } of stringsOf(input)) size += STRING_SIZE + length;
    }
    return this.#grows || size >= LEAST_TO_BROADCAST ? size + this.#outputSize(inputs) : size;
  }

  #outputSize(inputs: readonly Tensor[]): number {
    try {
      const outputs = inferOutputs(this.#op, inputs.map(shapeInputOf));
      return outputs.reduce((size, { shape }) => size + Math.max(0, multiplyDims(shape)), 0);
    } catch {
      // The kernel will say what is wrong.
      return 0;
    }
  }

  isLong(size: number): boolean {
    return size > SMALL && size * this.#msPerElement > LONGEST_LOCAL_MS;
  }

  record(size: number, ms: number): void {
    if (size > SMALL) this.#msPerElement = ms / size;
  }
}

function mayLeave(op: BoundOp): boolean {
  return (
    isSelfContained(op) &&
    !CHEAPER_THAN_A_COPY.test(op.type) &&
    !op.def.attrs.some(({ type }) => /tensor|func/.test(type))
  );
}
