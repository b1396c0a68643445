// Turns steps into calls of compiled kernels. What depends on constants alone is computed now.
import type { Packing } from '../../codegen/kernels/packing.js';
import { arrangeNest } from '../../codegen/kernels/plan.js';
import { workOf } from '../../codegen/kernels/tiling.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { Task } from '../../core/task.js';
import type { Primitive, View } from '../primitives/primitive.js';
import type { Buffer } from './memory-plan.js';
import { kernelRecipe, tensorRecipe, type Ingredient, type Recipe } from './recipes.js';
import type { Holder } from './shared.js';
import type { Step } from './step.js';
import { LANE_BYTES, type Kernel, type Workspace } from './workspace.js';

/** A fixed address, or a place in the arena. */
export type Argument = number | { readonly buffer: Buffer; readonly offset: number };

export interface Call {
  readonly name: string;
  readonly kind: string;
  readonly flops?: number;
  readonly kernel: Kernel;
  readonly args: readonly Argument[];
}

interface Arrangement {
  readonly packed: VectorizedNest;
  readonly packings: readonly Packing[];
  readonly work: number;
  kernel?: Kernel;
}

/** Vector instructions in a whole program, below which waking another thread costs more than it gives. */
const WORK_WORTH_THREADS = 200_000;

function describeSizes({ nest }: VectorizedNest): string {
  const [kept, reduced] = [false, true].map((wanted) =>
    nest.axes.flatMap((axis) => (axis.reduced === wanted ? [axis.size] : [])),
  );
  return `${kept.join('x') || 1}${reduced.length ? ` over ${reduced.join('x')}` : ''}`;
}

export class CallBuilder {
  /** The steps that are left for each run. */
  readonly steps: Step[] = [];
  readonly #folded = new Map<Primitive, Recipe>();
  readonly #arrangements = new Map<string, Arrangement>();
  readonly #arranged = new Map<Step, Arrangement>();
  #threads = 1;

  constructor(
    private readonly workspace: Workspace,
    private readonly hold: Holder,
  ) {}

  *take(steps: readonly Step[], results: readonly Primitive[]): Task<void> {
    let work = 0;
    for (const step of steps) {
      yield;
      if (this.#fold(step, results)) continue;
      const constantSlots = step.operands.flatMap(({ source }, slot) => (this.isConstant(source) ? [slot] : []));
      this.#arranged.set(step, this.#arrange(step, constantSlots));
      yield* this.#makeConstants(step);
      this.steps.push(step);
      work += this.#arranged.get(step)!.work;
    }
    this.#threads = work < WORK_WORTH_THREADS ? 1 : this.workspace.backend.threads;
  }

  isConstant(primitive: Primitive): boolean {
    return primitive.kind === 'constant' || this.#folded.has(primitive);
  }

  #arrange({ nest }: Step, constantSlots: readonly number[]): Arrangement {
    const key = JSON.stringify([nest, constantSlots]);
    if (!this.#arrangements.has(key)) {
      const { target } = this.workspace.backend;
      const { packed, packings } = arrangeNest({ ...nest, constantSlots }, target);
      this.#arrangements.set(key, { packed, packings, work: workOf(packed, target.lanes) });
    }
    return this.#arrangements.get(key)!;
  }

  #ingredient({ source, offset }: View, packing?: Packing): Required<Ingredient> {
    const recipe = source.kind === 'constant' ? tensorRecipe(this.workspace, source.tensor) : this.#folded.get(source)!;
    if (!packing) return { recipe, offset };
    return {
      recipe: kernelRecipe(this.workspace, packing.copy, [{ recipe, offset }, { offset: 0 }], packing.size),
      offset: 0,
    };
  }

  /** Makes ahead, in pieces, the constants that the step's calls would otherwise make at once. */
  *#makeConstants(step: Step): Task<void> {
    const { packings } = this.#arranged.get(step)!;
    for (const [slot, view] of step.operands.entries()) {
      if (!this.isConstant(view.source)) continue;
      const { recipe } = this.#ingredient(
        view,
        packings.find((packing) => packing.slot === slot),
      );
      this.hold(yield* this.workspace.constantInPieces(recipe));
      yield;
    }
  }

  #fold(step: Step, results: readonly Primitive[]): boolean {
    const { nest, operands } = step;
    const [{ slot: output }] = nest.stores;
    const target = operands[output].source;
    if (operands.some(({ source }, slot) => slot !== output && !this.isConstant(source))) return false;
    if (target.kind === 'assembly' || results.includes(target) || nest.terms.some((term) => term.op === 'lookup'))
      return false;
    const { packed, packings } = this.#arrange(step, []);
    const ingredients = operands.map((view, slot) =>
      slot === output
        ? { offset: 0 }
        : this.#ingredient(
            view,
            packings.find((packing) => packing.slot === slot),
          ),
    );
    this.#folded.set(target, kernelRecipe(this.workspace, packed, ingredients, target.size));
    return true;
  }

  /** The step's own call comes last, after any that pack its factors. `locate` finds what is not constant. */
  callsOf(step: Step, locate: (view: View) => Argument): Call[] {
    const { workspace, hold } = this;
    const { name, ops, flops, operands } = step;
    const arrangement = this.#arranged.get(step)!;
    const calls: Call[] = [];
    const args = operands.map((view, slot): Argument => {
      const packing = arrangement.packings.find((candidate) => candidate.slot === slot);
      if (this.isConstant(view.source)) {
        const { recipe, offset } = this.#ingredient(view, packing);
        return hold(workspace.constant(recipe)).address + offset * LANE_BYTES;
      }
      if (!packing) return locate(view);
      const packed = { buffer: { size: packing.size }, offset: 0 };
      const kernel = hold(workspace.kernel(packing.copy, this.#threads));
      calls.push({
        name,
        kind: `packing for ${ops[0]} ${describeSizes(packing.copy)}`,
        kernel,
        args: [locate(view), packed],
      });
      return packed;
    });
    const kernel = (arrangement.kernel ??= hold(workspace.kernel(arrangement.packed, this.#threads)));
    return [...calls, { name, kind: `${ops.join('+')} ${describeSizes(arrangement.packed)}`, flops, kernel, args }];
  }
}
