import type { Block } from '../../codegen/backend.js';
import type { Packing } from '../../codegen/kernels/packing.js';
import { arrangeNest } from '../../codegen/kernels/plan.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { DType } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import type { Environment } from '../../kernel/context.js';
import type { StepObserver } from '../../runtime/body-call.js';
import type { Primitive, View } from '../primitives/primitive.js';
import { fuse } from './fusion.js';
import { INT64_INPUT_BOUND, Lanes } from './lanes.js';
import { planMemory, type Buffer, type MemoryPlan } from './memory-plan.js';
import type { Lease } from './shared.js';
import { stepOf, type Step } from './step.js';
import { ARGUMENT_BYTES, LANE_BYTES, writeAddress, type Kernel, type Workspace } from './workspace.js';

/** A dense view that is copied out after a run. */
export interface Output extends View {
  readonly dtype: DType;
}

/** Why a run gave no answer. It has had no effect either. */
export type Failure = 'int64 out of range' | 'index out of range';

/** A fixed address, or a place in the arena. */
type Argument = number | { readonly buffer: Buffer; readonly offset: number };

interface Call {
  readonly name: string;
  readonly kind: string;
  readonly flops?: number;
  readonly kernel: Kernel;
  readonly args: readonly Argument[];
  /** The address of its arguments. */
  table: number;
}

interface Arrangement {
  readonly packed: VectorizedNest;
  readonly packings: readonly Packing[];
  readonly kernel: Kernel;
  readonly sizes: string;
}

function describeSizes({ nest }: VectorizedNest): string {
  const [kept, reduced] = [false, true].map((wanted) =>
    nest.axes.flatMap((axis) => (axis.reduced === wanted ? [axis.size] : [])),
  );
  return `${kept.join('x') || 1}${reduced.length ? ` over ${reduced.join('x')}` : ''}`;
}

/** A list of generated kernels that computes some views from some inputs, all of fixed shapes. */
export class Program {
  readonly #leases: Lease<unknown>[] = [];
  readonly #calls: Call[] = [];
  readonly #memory: MemoryPlan;
  readonly #table: Block;
  #arena: Block | undefined;
  #inputLanes: (Lanes | undefined)[] = [];
  #outputLanes: Lanes[] = [];

  /** `checks` are computed only for the indices that they check. */
  constructor(
    private readonly workspace: Workspace,
    private readonly inputs: readonly Primitive[],
    private readonly outputs: readonly Output[],
    checks: readonly Primitive[],
  ) {
    try {
      const results = outputs.map((output) => output.source);
      const arrangements = new Map<string, Arrangement>();
      for (const group of fuse([...results, ...checks])) this.#addStep(stepOf(group), arrangements);
      const moments = this.#calls.map(({ args }) =>
        args.flatMap((arg) => (typeof arg === 'number' ? [] : [arg.buffer])),
      );
      const used = new Set<Buffer>([...moments.flat(), ...results]);
      this.#memory = planMemory([inputs.filter((input) => used.has(input)), ...moments, results]);
      this.#table = this.#hold(
        workspace.allocate(ARGUMENT_BYTES * this.#calls.reduce((count, call) => count + call.args.length, 0)),
      );
      this.#link(workspace.arena(this.#memory.size));
    } catch (error) {
      this.free();
      throw error;
    }
  }

  get stepCount(): number {
    return this.#calls.length;
  }

  #hold<T>(lease: Lease<T>): T {
    this.#leases.push(lease);
    return lease.value;
  }

  #arrange({ nest, operands }: Step, arrangements: Map<string, Arrangement>): Arrangement {
    const constantSlots = operands.flatMap(({ source }, slot) => (source.kind === 'constant' ? [slot] : []));
    const key = JSON.stringify([nest, constantSlots]);
    if (!arrangements.has(key)) {
      const { packed, packings } = arrangeNest(nest, constantSlots, this.workspace.backend.target);
      arrangements.set(key, {
        packed,
        packings,
        kernel: this.#hold(this.workspace.kernel(packed)),
        sizes: describeSizes(packed),
      });
    }
    return arrangements.get(key)!;
  }

  #addStep(step: Step, arrangements: Map<string, Arrangement>): void {
    const { workspace } = this;
    const { name, ops, flops, operands } = step;
    const { packings, kernel, sizes } = this.#arrange(step, arrangements);
    const args = operands.map(({ source, offset }, slot): Argument => {
      const packing = packings.find((candidate) => candidate.slot === slot);
      if (source.kind === 'constant' && !packing)
        return this.#hold(workspace.constant(source.tensor)).address + offset * LANE_BYTES;
      if (!packing) return { buffer: source, offset };
      const packer = (): Kernel => this.#hold(workspace.kernel(packing.copy));
      if (source.kind === 'constant')
        return this.#hold(workspace.packedConstant(source.tensor, offset, packing, packer)).address;
      const packed = { buffer: { size: packing.size }, offset: 0 };
      const kind = `packing for ${ops[0]} ${describeSizes(packing.copy)}`;
      this.#calls.push({ name, kind, kernel: packer(), args: [{ buffer: source, offset }, packed], table: 0 });
      return packed;
    });
    this.#calls.push({ name, kind: `${ops.join('+')} ${sizes}`, flops, kernel, args, table: 0 });
  }

  #link(arena: Block): void {
    const { offsets } = this.#memory;
    let slot = 0;
    for (const call of this.#calls) {
      call.table = this.#table.address + slot * ARGUMENT_BYTES;
      for (const arg of call.args) {
        const address =
          typeof arg === 'number' ? arg : arena.address + (offsets.get(arg.buffer)! + arg.offset) * LANE_BYTES;
        writeAddress(this.#table, slot++, address);
      }
    }
    const lanes = (start: number, size: number): Lanes => new Lanes(arena.words.subarray(start, start + size));
    this.#inputLanes = this.inputs.map((input) =>
      offsets.has(input) ? lanes(offsets.get(input)!, input.size) : undefined,
    );
    this.#outputLanes = this.outputs.map(({ source, offset, shape }) =>
      lanes(offsets.get(source)! + offset, sizeOf(shape)),
    );
    this.#arena = arena;
  }

  /** The caller makes sure that `inputs` have the sizes that the program was built for. */
  run(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): Tensor[] | Failure {
    const { backend } = this.workspace;
    const arena = this.workspace.arena(this.#memory.size);
    if (arena !== this.#arena) this.#link(arena);
    for (let i = 0; i < inputs.length; i++) {
      if (this.#inputLanes[i]?.write(inputs[i], INT64_INPUT_BOUND) === false) return 'int64 out of range';
    }
    for (const { name, kind, flops, kernel, table } of this.#calls) {
      environment.checkDeadline();
      const startMs = observe ? performance.now() : 0;
      if (!backend.run(kernel.compiled, table, kernel.tiles)) return 'index out of range';
      observe?.({ name, kind, compiled: true, startMs, durationMs: performance.now() - startMs, flops });
    }
    return this.outputs.map(({ dtype, shape }, i) => this.#outputLanes[i].read(dtype, shape));
  }

  free(): void {
    for (const lease of this.#leases.splice(0)) lease.release();
  }
}
