// Which steps are remembered for backpropagation.
import type { Tensor } from '../core/tensor.js';
import { carriesGradient, noGradient } from '../kernel/gradient.js';
import { findGradient } from '../kernel/registry.js';
import type { Step } from './backprop.js';

/** The handles of trainable variables, which a tape watches unasked. */
export const trainableHandles = new WeakSet<Tensor>();

/** The steps that depend on watched tensors. */
export class Recording {
  readonly steps: Step[] = [];
  readonly #tracked = new Set<Tensor>();

  constructor(readonly watchesVariables = false) {}

  watch(tensor: Tensor): void {
    if (carriesGradient(tensor.dtype)) this.#tracked.add(tensor);
  }

  tracks(tensor: Tensor): boolean {
    return this.#tracked.has(tensor) || (this.watchesVariables && trainableHandles.has(tensor));
  }

  add(step: Step): void {
    const { inputs, outputs, rule } = step;
    if (!inputs.some((input) => this.tracks(input)) || !outputs.some(({ dtype }) => carriesGradient(dtype))) return;
    if (typeof rule !== 'function' && findGradient(rule.type) === noGradient) return;
    this.steps.push(step);
    for (const output of outputs) this.watch(output);
  }

  clear(): void {
    this.steps.length = 0;
    this.#tracked.clear();
  }
}

let active: readonly Recording[] = [];

/** The innermost comes last. */
export const activeRecordings = (): readonly Recording[] => active;

export function withRecordings<T>(recordings: readonly Recording[], action: () => T): T {
  const outer = active;
  active = recordings;
  try {
    return action();
  } finally {
    active = outer;
  }
}

/** The innermost recording that tracks one of `inputs`, which of them it tracks, and the other recordings. */
export function recorderOf(
  inputs: readonly Tensor[],
): { recording: Recording; tracked: boolean[]; others: Recording[] } | undefined {
  const recording = active.findLast((candidate) => inputs.some((input) => candidate.tracks(input)));
  if (!recording) return undefined;
  const others = active.filter((other) => other !== recording);
  return { recording, tracked: inputs.map((input) => recording.tracks(input)), others };
}
