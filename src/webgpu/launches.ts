// The dispatches of a plan, with the pipelines, constants and bind groups that they keep from run to run.
import type { Primitive } from '../compiler/primitives/primitive.js';
import { Lanes } from '../compiler/program/lanes.js';
import type { Holder } from '../compiler/program/shared.js';
import { LANE_BYTES } from '../compiler/program/workspace.js';
import type { Pipeline } from './pipelines.js';
import type { Dispatch, Plan, Space } from './plan.js';
import { Usage } from './pool.js';
import type { Gpu } from './storage.js';
import type { Weights } from './weights.js';

/** Every device takes uniforms at multiples of 256 bytes. In lanes. */
const UNIFORM_ALIGNMENT = 64;

const uniformSizeOf = ({ starts }: Dispatch): number =>
  Math.ceil(starts.length / UNIFORM_ALIGNMENT) * UNIFORM_ALIGNMENT;

export const spacesOf = ({ spaces, gathered }: Dispatch): Space[] => [...spaces, ...(gathered?.starts.keys() ?? [])];

export class Launches {
  /** The buffers of the constants. */
  readonly fixed = new Map<Space, GPUBuffer>();
  readonly #starts: GPUBuffer | undefined;
  readonly #startOffsets: number[] = [];
  readonly #bound: { readonly buffers: readonly GPUBuffer[]; readonly group: GPUBindGroup }[] = [];

  constructor(
    private readonly gpu: Gpu,
    private readonly plan: Plan,
    private readonly pipelines: readonly Pipeline[],
    weights: Weights,
    hold: Holder,
  ) {
    const { dispatches, smallConstants } = plan;
    for (const space of dispatches.flatMap(spacesOf)) {
      const primitive = space as Primitive;
      if (primitive.kind === 'constant') this.fixed.set(space, hold(weights.holdTensor(primitive.tensor)).buffer);
    }
    const packConstants = (words: Int32Array): void => {
      for (const [{ tensor }, start] of smallConstants.starts) new Lanes(words).part(start, tensor.size).load(tensor);
    };
    if (smallConstants.size) {
      const { buffer } = hold(weights.hold(smallConstants, smallConstants.size, Usage.storage, packConstants));
      this.fixed.set(smallConstants, buffer);
    }
    let size = 0;
    for (const dispatch of dispatches)
      this.#startOffsets.push((size += uniformSizeOf(dispatch)) - uniformSizeOf(dispatch));
    const packStarts = (words: Int32Array): void =>
      dispatches.forEach(({ starts }, i) => words.set(starts, this.#startOffsets[i]));
    this.#starts = size ? hold(weights.hold(this, size, Usage.uniform, packStarts)).buffer : undefined;
  }

  /** Queues one dispatch. */
  launch(index: number, bufferOf: (space: Space) => GPUBuffer, fault: GPUBuffer | undefined): void {
    const { queue } = this.gpu;
    const { shader, spaces, gathered } = this.plan.dispatches[index];
    for (const [space, start] of gathered?.starts ?? [])
      queue.copy(bufferOf(space), 0, bufferOf(gathered!), start * LANE_BYTES, space.size * LANE_BYTES);
    const buffers = [...spaces.map(bufferOf), ...(shader.checksIndices ? [fault!] : [])];
    if (!this.#bound[index]?.buffers.every((buffer, i) => buffer === buffers[i]))
      this.#bound[index] = { buffers, group: this.#bind(index, buffers) };
    queue.dispatch(this.pipelines[index].pipeline, this.#bound[index].group, shader.workgroups);
  }

  #bind(index: number, buffers: readonly GPUBuffer[]): GPUBindGroup {
    const starts = {
      buffer: this.#starts!,
      offset: this.#startOffsets[index] * LANE_BYTES,
      size: uniformSizeOf(this.plan.dispatches[index]) * LANE_BYTES,
    };
    const resources = [...buffers.map((buffer) => ({ buffer })), starts];
    return this.gpu.queue.device.createBindGroup({
      layout: this.pipelines[index].layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  }
}
