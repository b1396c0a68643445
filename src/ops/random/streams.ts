// Where a random op's stream comes from: its attrs, a seed input, a key and counter, or a variable.
import { formatShape, mergeShapes, withRank, type TensorSpec } from '../../core/shape.js';
import { invalidArgument, unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { bigIntsOf, numberOf } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { KernelContext } from '../../kernel/context.js';
import { counterOf, Philox } from '../../numerics/random/philox.js';
import { settings } from '../../platform/settings.js';

export const PHILOX = 1;
const [THREEFRY, AUTOMATIC] = [2, 3];
/** The key with which a seed is scrambled, so that similar seeds give unrelated streams. */
export const SCRAMBLING_KEY = 0x02461e293ec8f720n;

/** One way of giving an op its stream. */
export interface StreamSource {
  /** How many of the op's inputs name the stream. */
  readonly inputCount: number;
  check(inputs: readonly TensorSpec[]): void;
  /** The stream, of which a source with state sets `blocks` aside for this call. */
  open(context: KernelContext<unknown>, inputs: readonly Tensor[], blocks: number): Philox;
}

function scrambled(first: bigint, second: bigint): Philox {
  const mixer = new Philox(SCRAMBLING_KEY, counterOf(first, second));
  return new Philox(mixer.doubleWord(), counterOf(0n, mixer.doubleWord()));
}

export const entropyStream = (): Philox => {
  const [first, second] = crypto.getRandomValues(new BigUint64Array(2));
  return scrambled(first, second);
};

let unseededStreams = 0n;

function streamOfAttrs({ seed, seed2 }: { seed: number | bigint; seed2: number | bigint }): Philox {
  if (seed || seed2) return new Philox(BigInt(seed), counterOf(0n, BigInt(seed2)));
  const configured = settings().seed;
  return configured === undefined ? entropyStream() : scrambled(BigInt(configured), unseededStreams++);
}

export interface Reservation {
  readonly stream: Philox;
  /** Gives the blocks back, unless later ones have been taken. */
  cancel(): void;
}

/** Takes the next blocks of the node's own stream, which goes on from call to call. */
export function reserveBlocks({ state, attrs }: BoundOp, blocks: number): Reservation {
  const stream = (state.value ?? streamOfAttrs(attrs as Parameters<typeof streamOfAttrs>[0])) as Philox;
  const next = (state.value = stream.skipped(blocks));
  return { stream, cancel: () => void (state.value === next && (state.value = stream)) };
}

export const FROM_ATTRS: StreamSource = {
  inputCount: 0,
  check() {},
  open: ({ op }, _, blocks) => reserveBlocks(op, blocks).stream,
};

export const FROM_SEED: StreamSource = {
  inputCount: 1,
  check: ([seed]) => void mergeShapes(seed.shape, [2], 'the shapes of seed and of a pair'),
  open(_, [seed]) {
    const [first, second] = seed.elements as Iterable<number | bigint>;
    return scrambled(BigInt(first), BigInt(second));
  },
};

export function checkAlgorithm(tensor: Tensor): void {
  const algorithm = numberOf(tensor, 'the algorithm');
  if (algorithm === PHILOX || algorithm === AUTOMATIC) return;
  throw invalidArgument(`algorithm ${algorithm} is not Philox (1), the only one that TensorFlow runs without XLA`);
}

export const FROM_KEY_AND_COUNTER: StreamSource = {
  inputCount: 3,
  check([key, counter, algorithm]) {
    mergeShapes(key.shape, [1], 'the shapes of key and of one integer');
    withRank(counter.shape, 1, 'counter');
    withRank(algorithm.shape, 0, 'alg');
  },
  open(_, [key, counter, algorithm]) {
    checkAlgorithm(algorithm);
    if (counter.size < 2) throw invalidArgument(`counter needs 2 elements, but has ${counter.size}`);
    return new Philox(bigIntsOf(key)[0], counterOf(bigIntsOf(counter)[0], bigIntsOf(counter)[1]));
  },
};

/** Moves on the generator in the op's first input, a variable of counter and key, and gives its stream from before. */
export function advanceVariable(context: KernelContext<unknown>, algorithm: Tensor, blocks: bigint): Philox {
  if (numberOf(algorithm, 'the algorithm') === THREEFRY)
    throw unimplemented('ThreeFry generators need XLA: use Philox');
  checkAlgorithm(algorithm);
  const { shape } = context.cell(0, 'int64').peek();
  if (shape.length !== 1 || shape[0] < 3) {
    throw invalidArgument(`a generator's state is a vector of at least 3 integers, not ${formatShape(shape)}`);
  }
  const state = context.variable<'int64'>(0).data();
  const stream = new Philox(state[2], counterOf(state[0], state[1]));
  const { counter } = stream.skipped(BigInt.asUintN(64, blocks));
  state.set([counter, counter >> 64n]);
  return stream;
}

export const FROM_VARIABLE: StreamSource = {
  inputCount: 2,
  check: ([, algorithm]) => void withRank(algorithm.shape, 0, 'algorithm'),
  open: (context, [, algorithm], blocks) => advanceVariable(context, algorithm, BigInt(blocks)),
};
