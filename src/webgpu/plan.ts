// Turns the fused steps of a cluster into dispatches that keep to a device's limits.
import type { Nest } from '../codegen/kernels/nest.js';
import type { Primitive, PrimitiveOf, View } from '../compiler/primitives/primitive.js';
import type { Step } from '../compiler/program/step.js';
import { numbersOf } from '../core/values.js';
import { shaderOf, type Shader } from './wgsl/shader.js';

/** What gets a buffer of its own: a primitive, or several of them end to end. Sizes and starts are in lanes. */
export interface Space {
  readonly size: number;
}

export class Pack<T extends Space> implements Space {
  size = 0;
  readonly starts = new Map<T, number>();

  add(member: T): number {
    if (!this.starts.has(member)) this.starts.set(member, (this.size += member.size) - member.size);
    return this.starts.get(member)!;
  }
}

export interface Dispatch {
  readonly step: Step;
  readonly shader: Shader;
  /** For each binding. */
  readonly spaces: readonly Space[];
  /** For each slot. */
  readonly starts: readonly number[];
  /** What is copied into one buffer first, since a shader can bind only a few. */
  readonly gathered: Pack<Space> | undefined;
}

export type Limits = Pick<GPUSupportedLimits, 'maxStorageBuffersPerShaderStage' | 'maxComputeWorkgroupsPerDimension'>;

/** Constants up to this size share a buffer. Larger ones are shared by the programs for all shapes instead. */
const SMALL_CONSTANT = 2 ** 11;
/** A step with more results becomes several dispatches. Every device can bind eight buffers. */
const MAX_WRITES = 4;

/** Whether the lookups that take their indices from a slot cannot fail. */
function holdsValidIndices({ terms }: Nest, slot: number, { source }: View): boolean {
  const limits = terms.flatMap((term) => (term.op === 'lookup' && term.indexSlot === slot ? [term.limit] : []));
  if (!limits.length || source.kind !== 'constant') return false;
  const limit = Math.min(...limits);
  return (numbersOf(source.tensor) as Float64Array).every((index) => index >= 0 && index < limit);
}

export class Plan {
  readonly smallConstants = new Pack<PrimitiveOf<'constant'>>();
  readonly dispatches: Dispatch[] = [];

  constructor(private readonly limits: Limits) {}

  #locate({ source, offset }: View): { space: Space; start: number } {
    if (source.kind !== 'constant' || source.size > SMALL_CONSTANT) return { space: source, start: offset };
    return { space: this.smallConstants, start: this.smallConstants.add(source) + offset };
  }

  add(step: Step): void {
    const { nest, operands } = step;
    const targetOf = ({ slot }: { slot: number }): Primitive => operands[slot].source;
    const targets = [...new Set(nest.stores.map(targetOf))];
    for (let first = 0; first < targets.length; first += MAX_WRITES) {
      const written = targets.slice(first, first + MAX_WRITES);
      const stores = nest.stores.filter((store) => written.includes(targetOf(store)));
      this.dispatches.push(this.#dispatchOf(step, { ...nest, stores }, written, targets));
    }
  }

  #dispatchOf(step: Step, nest: Nest, written: readonly Space[], targets: readonly Space[]): Dispatch {
    const places = step.operands.map((view) => this.#locate(view));
    const read = [...new Set(places.map(({ space }) => space))].filter((space) => !targets.includes(space));
    // One binding is kept for the fault flag.
    const excess = read.length + written.length + 1 - this.limits.maxStorageBuffersPerShaderStage;
    const gathered = excess > 0 ? new Pack<Space>() : undefined;
    if (gathered) {
      // The pack of constants is still growing, so it is not copied.
      const candidates = read.filter((space) => space !== this.smallConstants).sort((a, b) => a.size - b.size);
      for (const space of candidates.slice(0, excess + 1)) gathered.add(space);
    }
    const bindingSpaceOf = (space: Space): Space => (gathered?.starts.has(space) ? gathered : space);
    const spaces = [...new Set(read.map(bindingSpaceOf)), ...written];
    const slots = places.map(({ space }, slot) => ({
      binding: spaces.indexOf(bindingSpaceOf(space)),
      isTrusted: holdsValidIndices(nest, slot, step.operands[slot]),
    }));
    const shader = shaderOf(nest, slots, {
      reads: spaces.length - written.length,
      writes: written.length,
      maxWorkgroups: this.limits.maxComputeWorkgroupsPerDimension,
    });
    const starts = places.map(({ space, start }) => start + (gathered?.starts.get(space) ?? 0));
    return { step, shader, spaces, starts, gathered };
  }
}
