// Follows large results through the slots of one frame, to tell when nothing can read their buffers any more. A buffer is
// given up for good as soon as it meets a step that might keep it. Only a cluster's body hands its results on to its parent.
import type { FastLoops } from '../core/fast-loops.js';
import type { Tensor } from '../core/tensor.js';
import type { BodyNode } from '../graph/body.js';
import type { Value } from '../kernel/definition.js';
import { isSelfContained } from '../kernel/purity.js';
import { isClusterNode } from './body-call.js';

/** What a step reads and writes, by slot. A negative one stands for an output that nothing reads. */
export interface SlotUse {
  readonly node: BodyNode;
  readonly inputs: readonly number[];
  /** The slots that this step is the last to read. */
  readonly released: readonly number[];
  readonly outputs: readonly number[];
}

/** Undefined for elements that are not simply an array of numbers. */
function bufferOf(value: Value): ArrayBufferLike | undefined {
  const { storage } = value as Tensor;
  return ArrayBuffer.isView(storage) ? storage.buffer : undefined;
}

/** A list, say, may hide an input. A cluster only passes strings and handles on. */
const showsAliases = (output: Value, node: BodyNode): boolean =>
  !!bufferOf(output) || (isClusterNode(node) && (output.dtype === 'string' || output.dtype === 'resource'));

/** For each input, whether the step is done with it when it ends. Undefined if it may even keep what it makes. */
const borrowingsOf = (node: BodyNode): readonly boolean[] | undefined =>
  isClusterNode(node) ? node.borrows : isSelfContained(node.op) ? node.inputs.map(() => true) : undefined;

export class Transients {
  readonly #bySlot = new Map<number, ArrayBufferLike>();

  /** A session that has been closed has no `loops`. */
  constructor(private readonly loops: FastLoops | undefined) {}

  follows(slot: number): boolean {
    return this.#bySlot.has(slot);
  }

  /** `outputs` is undefined if the step goes on in another frame. `fresh` has the tensors that it took from `loops`. */
  afterStep(
    step: SlotUse,
    inputs: readonly Value[],
    outputs: readonly Value[] | undefined,
    fresh: readonly Tensor[],
  ): void {
    const bySlot = this.#bySlot;
    if (!fresh.length && !step.inputs.some((slot) => bySlot.has(slot))) return;
    const results = outputs?.map(bufferOf);
    const borrows = outputs?.every((output) => showsAliases(output, step.node)) ? borrowingsOf(step.node) : undefined;
    step.inputs.forEach((slot, i) => {
      const kept = borrows?.[i] ? undefined : bySlot.get(slot);
      if (kept) for (const [other, buffer] of bySlot) if (buffer === kept) bySlot.delete(other);
    });
    if (!borrows) return;
    // An input that was not in memory yet may have been read into a fresh tensor.
    const made = fresh
      .map(bufferOf)
      .filter((buffer) => results!.includes(buffer) && !inputs.some((x) => bufferOf(x) === buffer));
    const followed = new Set([...made, ...step.inputs.map((slot) => bySlot.get(slot))]);
    for (const slot of step.released) bySlot.delete(slot);
    results!.forEach((buffer, i) => {
      if (step.outputs[i] >= 0 && buffer && followed.has(buffer)) bySlot.set(step.outputs[i], buffer);
    });
    for (const buffer of bySlot.values()) followed.delete(buffer);
    for (const buffer of followed) if (buffer) this.loops?.recycle(buffer);
  }
}
