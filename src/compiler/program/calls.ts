// Turns steps into calls of compiled kernels. What depends on constants alone is computed now.
import type { Packing } from '../../codegen/kernels/packing.js';
import { arrangeNest } from '../../codegen/kernels/plan.js';
import { workOf } from '../../codegen/kernels/tiling.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import { mapInPieces, type Task } from '../../core/task.js';
import type { Primitive, View } from '../primitives/primitive.js';
import { intoStretches, type Stretch } from './chains/index.js';
import type { Buffer } from './memory-plan.js';
import type { Argument, Label, Pass, Place } from './pass.js';
import { kernelRecipe, tensorRecipe, type Ingredient, type Recipe } from './recipes.js';
import type { Holder } from './shared.js';
import type { Step } from './step.js';
import { ARGUMENT_BYTES, LANE_BYTES, type Kernel, type Workspace } from './workspace.js';

export interface Call extends Label {
  readonly kernel: Pick<Kernel, 'compiled' | 'tiles'>;
  readonly args: readonly Argument[];
}

interface Arrangement {
  readonly packed: VectorizedNest;
  readonly packings: readonly Packing[];
  readonly work: number;
}

/** Vector instructions in a whole program, below which waking another thread costs more than it gives. */
const WORK_WORTH_THREADS = 200_000;

function describeSizes({ nest }: VectorizedNest): string {
  const [kept, reduced] = [false, true].map((wanted) =>
    nest.axes.flatMap((axis) => (axis.reduced === wanted ? [axis.size] : [])),
  );
  return `${kept.join('x') || 1}${reduced.length ? ` over ${reduced.join('x')}` : ''}`;
}

/** It has the name of the pass with the most work. */
function labelOf(passes: readonly Pass[]): Label {
  const { name } = passes.reduce((most, pass) => (pass.work > most.work ? pass : most));
  const flops = passes.reduce((sum, pass) => sum + (pass.flops ?? 0), 0) || undefined;
  return { name, kind: [...new Set(passes.map(({ kind }) => kind))].join(', '), flops };
}

export class CallBuilder {
  /** The steps that are left for each run. */
  readonly steps: Step[] = [];
  readonly #folded = new Map<Primitive, Recipe>();
  readonly #arrangements = new Map<string, Arrangement>();
  readonly #arranged = new Map<Step, Arrangement>();
  readonly #kernels = new Map<VectorizedNest, Kernel>();
  #isSmall = true;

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
    this.#isSmall = work < WORK_WORTH_THREADS;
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

  /** `locate` finds what is not constant. A factor that several steps use, as in an unrolled loop, is packed once. */
  *passesOf(steps: readonly Step[], locate: (view: View) => Argument): Task<Pass[]> {
    const packed = new Map<string, Place>();
    return (yield* mapInPieces(steps, (step) => this.#passesOf(step, locate, packed))).flat();
  }

  /** The step's own pass comes last, after any that pack its factors. */
  #passesOf(step: Step, locate: (view: View) => Argument, places: Map<string, Place>): Pass[] {
    const { workspace, hold } = this;
    const { name, ops, flops, operands } = step;
    const { packed, packings, work } = this.#arranged.get(step)!;
    const passes: Pass[] = [];
    const args = operands.map((view, slot): Argument => {
      const packing = packings.find((candidate) => candidate.slot === slot);
      if (this.isConstant(view.source)) {
        const { recipe, offset } = this.#ingredient(view, packing);
        return hold(workspace.constant(recipe)).address + offset * LANE_BYTES;
      }
      if (!packing) return locate(view);
      const { copy, size } = packing;
      const key = `${view.source.id}+${view.offset} ${JSON.stringify(copy)}`;
      if (places.has(key)) return places.get(key)!;
      const place = { buffer: { size }, offset: 0 };
      places.set(key, place);
      passes.push({
        name,
        kind: `packing for ${ops[0]} ${describeSizes(copy)}`,
        vectorized: copy,
        work: workOf(copy, workspace.backend.target.lanes),
        args: [locate(view), place],
      });
      return place;
    });
    return [
      ...passes,
      { name, kind: `${ops.join('+')} ${describeSizes(packed)}`, flops, vectorized: packed, work, args },
    ];
  }

  /** One call for each pass. */
  singleCalls(passes: readonly Pass[]): Task<Call[]> {
    return mapInPieces(passes, (pass) => ({ ...labelOf([pass]), kernel: this.#kernelOf(pass), args: pass.args }));
  }

  /** The passes must not change a variable. `outside` has the buffers that anything else uses. */
  *chainedCalls(passes: readonly Pass[], outside: ReadonlySet<Buffer>): Task<Call[]> {
    if (this.#isSmall) return yield* this.singleCalls(passes);
    const calls: Call[] = [];
    for (const stretch of yield* intoStretches(passes, outside, this.workspace.backend)) {
      const links = yield* this.singleCalls(stretch.passes);
      calls.push(stretch.bands ? this.#chained(links, stretch) : links[0]);
    }
    return calls;
  }

  #chained(calls: readonly Call[], { passes, bands }: Stretch): Call {
    const args: Argument[] = [];
    const links = calls.map((call) => ({
      kernel: call.kernel.compiled,
      argsOffset: (args.push(...call.args) - call.args.length) * ARGUMENT_BYTES,
    }));
    const label = labelOf(passes);
    const kernel = { compiled: this.workspace.backend.chain(links), tiles: bands! };
    return { ...label, kind: `${bands} bands of ${label.kind}`, kernel, args };
  }

  #kernelOf({ vectorized }: Pass): Kernel {
    const { workspace } = this;
    if (!this.#kernels.has(vectorized))
      this.#kernels.set(
        vectorized,
        this.hold(workspace.kernel(vectorized, this.#isSmall ? 1 : workspace.backend.threads)),
      );
    return this.#kernels.get(vectorized)!;
  }
}
