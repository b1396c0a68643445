// A cluster for one set of input shapes, as dispatches. Running it only queues them.
import { flopsOf } from '../codegen/kernels/flops.js';
import { volumeOf } from '../codegen/kernels/nest.js';
import type { Primitive } from '../compiler/primitives/primitive.js';
import { isWhole } from '../compiler/primitives/view.js';
import type { Executable } from '../compiler/program/accelerator.js';
import { fuse } from '../compiler/program/fusion.js';
import type { Blueprint } from '../compiler/program/layout.js';
import type { Failure } from '../compiler/program/program.js';
import { holderOf, releaseAll, type Lease } from '../compiler/program/shared.js';
import { stepOf } from '../compiler/program/step.js';
import { LANE_BYTES } from '../compiler/program/workspace.js';
import { sizeOf } from '../core/shape.js';
import type { Task } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import { describeNode } from '../graph/names.js';
import type { Environment } from '../kernel/context.js';
import { debugLog } from '../platform/debug.js';
import type { StepObserver } from '../runtime/body-call.js';
import { Launches, spacesOf } from './launches.js';
import type { Pipeline } from './pipelines.js';
import { Plan, type Dispatch, type Space } from './plan.js';
import { Usage } from './pool.js';
import { allOf, type Verdict } from './queue.js';
import { GpuStorage, lanesOf, type Gpu } from './storage.js';
import type { Weights } from './weights.js';

/** Told of a run that checks indices, and whether all were in range. It may give a verdict on the run's outputs. */
export type CheckListener = (passed: Promise<boolean>) => Verdict | void;

function describe({ step: { ops, nest }, shader }: Dispatch): string {
  const [kept, reduced] = [false, true].map((wanted) => volumeOf(nest.axes.filter((axis) => axis.reduced === wanted)));
  return `${ops.join('+')} ${kept}${nest.reduction ? ` over ${reduced}` : ''}, ${shader.strategy}`;
}

export class GpuProgram implements Executable {
  readonly isBrief = true;
  /** Variables are only read, and reading one is over at once. */
  readonly usesVariables = false;
  readonly #plan: Plan;
  readonly #pipelines: Pipeline[] = [];
  readonly #leases: Lease<unknown>[] = [];
  /** For each space, the last dispatch that uses it. */
  readonly #lastUses = new Map<Space, number>();
  #launches: Launches | undefined;

  constructor(
    private readonly gpu: Gpu,
    private readonly weights: Weights,
    private readonly blueprint: Blueprint,
    private readonly onCheck: CheckListener,
  ) {
    this.#plan = new Plan(gpu.queue.device.limits);
  }

  get stepCount(): number {
    return this.#plan.dispatches.length;
  }

  *build(): Task<void> {
    const { outputs, checks } = this.blueprint;
    for (const group of yield* fuse([...outputs.map(({ source }) => source), ...checks])) this.#plan.add(stepOf(group));
    // Such a program never runs, and its shaders may not compile.
    if (this.#plan.dispatches.flatMap(spacesOf).some(({ size }) => size * LANE_BYTES > this.gpu.queue.maxBytes)) return;
    for (const [i, dispatch] of this.#plan.dispatches.entries()) {
      for (const space of spacesOf(dispatch)) this.#lastUses.set(space, i);
      debugLog(3, () => `${describe(dispatch)}, for ${dispatch.step.name}`);
      debugLog(4, () => dispatch.shader.code);
      this.#pipelines.push(this.gpu.pipelines.of(dispatch.shader));
      yield;
    }
    for (const { source } of outputs) this.#lastUses.set(source, Infinity);
  }

  /** Not part of `build`, whose errors would only send the cluster to the CPU. */
  #prepare(): Launches {
    for (const dispatch of this.#plan.dispatches) {
      const { name, ops } = dispatch.step;
      for (const { size } of spacesOf(dispatch))
        this.gpu.queue.requireRoom(size * LANE_BYTES, () => describeNode(name, ops.join('+')));
    }
    return new Launches(this.gpu, this.#plan, this.#pipelines, this.weights, holderOf(this.#leases));
  }

  run(inputs: readonly Tensor[], _?: Environment, observe?: StepObserver): Tensor[] | Failure {
    const { gpu, blueprint } = this;
    const { queue } = gpu;
    const verdicts = [queue.begin()];
    const launches = (this.#launches ??= this.#prepare());
    const resident = new Map<Space, GPUBuffer>();
    const borrowed = new Map<Space, GPUBuffer>();
    const bufferOf = (space: Space): GPUBuffer => {
      const buffer = launches.fixed.get(space) ?? resident.get(space) ?? borrowed.get(space);
      return buffer ?? borrowed.set(space, queue.pool.take(space.size * LANE_BYTES, Usage.storage)).get(space)!;
    };
    try {
      const given: [Primitive, Tensor][] = [
        ...blueprint.inputs.map((input, i): [Primitive, Tensor] => [input, inputs[i]]),
        ...blueprint.variables.map(({ input, cell }): [Primitive, Tensor] => [input, cell.peek()]),
      ];
      for (const [input, tensor] of given.filter(([input]) => this.#lastUses.has(input))) {
        const { storage } = tensor;
        if (storage instanceof GpuStorage) {
          if (tensor.dtype === 'int64') return 'int64 out of range';
          resident.set(input, storage.buffer);
          verdicts.push(storage.verdict);
        } else {
          const words = lanesOf(tensor);
          if (!words) return 'int64 out of range';
          borrowed.set(input, queue.upload(words));
        }
      }
      const checks = this.#plan.dispatches.some(({ shader }) => shader.checksIndices);
      const fault = checks ? queue.upload(new Int32Array(1)) : undefined;
      this.#plan.dispatches.forEach((dispatch, i) => {
        const startMs = observe ? performance.now() : 0;
        launches.launch(i, bufferOf, fault);
        for (const space of spacesOf(dispatch)) {
          if (this.#lastUses.get(space) !== i || !borrowed.has(space)) continue;
          queue.pool.give(borrowed.get(space)!);
          borrowed.delete(space);
        }
        if (!observe) return;
        const { name, nest } = dispatch.step;
        const flops = flopsOf(nest);
        const durationMs = performance.now() - startMs;
        observe({ name, kind: describe(dispatch), compiled: true, device: gpu.name, startMs, durationMs, flops });
      });
      const outputBuffers = this.#takeOutputs(borrowed);
      const check = fault && this.onCheck(queue.download(fault, LANE_BYTES, ([flag]) => flag === 0));
      if (fault) queue.pool.give(fault);
      const verdict = allOf(check ? [...verdicts, check] : verdicts);
      return blueprint.outputs.map(({ dtype, shape }, i) =>
        new GpuStorage(gpu, outputBuffers[i], { dtype, shape }, verdict).toTensor(),
      );
    } finally {
      for (const buffer of borrowed.values()) queue.pool.give(buffer);
    }
  }

  /** Each output gets a buffer of its own, which starts where it does. */
  #takeOutputs(borrowed: Map<Space, GPUBuffer>): GPUBuffer[] {
    const { queue } = this.gpu;
    const { outputs } = this.blueprint;
    const sources = outputs.map(({ source }) => borrowed.get(source)!);
    return outputs.map((output, i) => {
      if (isWhole(output) && borrowed.delete(output.source)) return sources[i];
      const bytes = sizeOf(output.shape) * LANE_BYTES;
      const buffer = queue.pool.take(bytes, Usage.storage);
      queue.copy(sources[i], output.offset * LANE_BYTES, buffer, 0, bytes);
      return buffer;
    });
  }

  *runInPieces(inputs: readonly Tensor[], observe?: StepObserver): Task<Tensor[] | Failure> {
    yield;
    return this.run(inputs, undefined, observe);
  }

  free(): void {
    releaseAll(this.#leases);
    this.#launches = undefined;
  }
}
