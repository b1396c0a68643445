// Constants that are computed once, and keep their identity, however often a cluster is specialised.
import { chargeElements } from '../../core/elements.js';
import { currentMeter } from '../../core/meter.js';
import { extractBox } from '../../core/movement.js';
import { StatusError } from '../../core/status.js';
import { isTask, type Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { statelessWithin } from '../../kernel/compose.js';
import type { Environment } from '../../kernel/context.js';
import { Refusal, type View } from './primitive.js';
import { isWhole, layoutKey } from './view.js';

const MAX_SHARE_OF_MEMORY = 1 / 4;
const MAX_ENTRIES = 2 ** 18;

interface Memo {
  next?: WeakMap<object, Memo>;
  outputs?: readonly Tensor[];
}

/** An entry lasts as long as its op and all its inputs do. */
export class ConstantCache {
  #folded: Memo = {};
  #extracted = new WeakMap<Tensor, Map<string, Tensor>>();
  #bytes = 0;
  readonly #releases: (() => void)[] = [];

  /** Runs a stateless op's plain kernel. */
  fold(op: BoundOp, inputs: readonly Tensor[], environment: Environment): readonly Tensor[] {
    const memo = this.#memoOf(op, inputs);
    return (memo.outputs ??= this.#kept(() => op.compute(inputs, statelessWithin(environment)) as Tensor[]));
  }

  /** Spares `fold` a long op, by having a worker compute it first. An op that fails is left for `fold` to report. */
  *foldAside(op: BoundOp, inputs: readonly Tensor[], environment: Environment): Task<void> {
    const memo = this.#memoOf(op, inputs);
    try {
      const answer = memo.outputs ?? environment.computeAside?.(op, inputs);
      const outputs = answer && isTask(answer) ? yield* answer : answer;
      if (!outputs || memo.outputs) return;
      this.#kept(() => outputs.forEach(({ dtype, size }) => chargeElements(dtype, size)));
      memo.outputs = outputs;
    } catch (error) {
      // The op is not to blame for the death of its worker, and `fold` would compute it on this thread.
      if (error instanceof StatusError && error.code === 'ABORTED') throw error;
      environment.checkDeadline();
    }
  }

  #memoOf(op: BoundOp, inputs: readonly Tensor[]): Memo {
    let memo = this.#folded;
    // What changes in a loop mostly comes first, and each key but the last costs a map.
    for (const key of [op, ...inputs.toReversed()]) {
      const next = (memo.next ??= new WeakMap());
      if (!next.has(key)) next.set(key, {});
      memo = next.get(key)!;
    }
    return memo;
  }

  /** The elements of a view, if its source is a constant. */
  valueOf(view: View): Tensor | undefined {
    if (view.source.kind !== 'constant') return undefined;
    const { tensor } = view.source;
    if (!this.#extracted.has(tensor)) this.#extracted.set(tensor, new Map());
    const [views, key] = [this.#extracted.get(tensor)!, layoutKey(view)];
    if (!views.has(key))
      views.set(
        key,
        isWhole(view) ? tensor.reshaped(view.shape) : this.#kept(() => extractBox(tensor, view.shape, view)),
      );
    return views.get(key);
  }

  /** Nothing tells when an entry has gone, so all count against the memory limit until the cache starts afresh. */
  #kept<T>(make: () => T): T {
    const meter = currentMeter();
    const room = MAX_SHARE_OF_MEMORY * meter.limits.memoryBytes;
    const { value, bytes, release } = meter.keep(make);
    if (bytes > room) {
      release();
      throw new Refusal('its value is too large to keep');
    }
    if (this.#bytes + bytes > room || this.#releases.length >= MAX_ENTRIES) {
      for (const releaseOld of this.#releases.splice(0)) releaseOld();
      [this.#folded, this.#extracted, this.#bytes] = [{}, new WeakMap(), 0];
    }
    this.#bytes += bytes;
    if (bytes) this.#releases.push(release);
    return value;
  }
}
