// Turns steps into calls of compiled kernels. What depends on constants alone is computed now.
import { flopsOf } from '../../codegen/kernels/flops.js';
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
import { asRiders } from './riders.js';
import type { Holder } from './shared.js';
import type { Step } from './step.js';
import { turnAbout } from './to-and-fro.js';
import { LANE_BYTES, type Kernel, type Workspace } from './workspace.js';

export interface Call extends Label {
  readonly kernel: Pick<Kernel, 'compiled' | 'tiles'>;
  readonly args: readonly Argument[];
}

interface Arrangement {
  readonly packed: VectorizedNest;
  readonly packings: readonly Packing[];
  readonly work: number;
  readonly flops: number;
  /** For a profile. */
  readonly sizes: string;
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
  /** Of the constants, and of what is computed from them alone. */
  readonly #recipes = new Map<Primitive, Recipe>();
  readonly #packed = new Map<Packing, Map<string, Recipe>>();
  /** Of the constants that the steps read. */
  readonly #addresses = new Map<Recipe, number>();
  readonly #arrangements = new Map<string, Arrangement>();
  readonly #arranged = new Map<Step, Arrangement>();
  readonly #kernels = new Map<VectorizedNest, Kernel>();
  /** The further arguments of the passes that fetch the next one's weights. */
  readonly #nextWeights = new Map<Pass, readonly Argument[]>();
  #work = 0;

  constructor(
    private readonly workspace: Workspace,
    private readonly hold: Holder,
  ) {}

  /** Makes ahead, in pieces, the constants that the calls will need. */
  *take(steps: readonly Step[], results: readonly Primitive[]): Task<void> {
    yield* mapInPieces(steps, (step) => this.#fold(step, results) || this.#keep(step));
    for (const recipe of this.#addresses.keys()) {
      this.#addresses.set(recipe, this.hold(yield* this.workspace.constant(recipe)).address);
      yield;
    }
  }

  #keep(step: Step): void {
    const constantSlots = step.operands.flatMap(({ source }, slot) => (this.isConstant(source) ? [slot] : []));
    const arrangement = this.#arrange(step, constantSlots);
    this.#arranged.set(step, arrangement);
    for (const slot of constantSlots) this.#addresses.set(this.#ingredient(step, slot, arrangement).recipe, 0);
    this.steps.push(step);
    this.#work += arrangement.work;
  }

  get #isSmall(): boolean {
    return this.#work < WORK_WORTH_THREADS;
  }

  isConstant(primitive: Primitive): boolean {
    return primitive.kind === 'constant' || this.#recipes.has(primitive);
  }

  #arrange({ nest }: Step, constantSlots: readonly number[]): Arrangement {
    const key = JSON.stringify([nest, constantSlots]);
    if (!this.#arrangements.has(key)) {
      const { target } = this.workspace.backend;
      const { packed, packings } = arrangeNest({ ...nest, constantSlots }, target);
      this.#arrangements.set(key, {
        packed,
        packings,
        work: workOf(packed, target.lanes),
        flops: flopsOf(nest),
        sizes: describeSizes(packed),
      });
    }
    return this.#arrangements.get(key)!;
  }

  #ingredient({ operands }: Step, slot: number, { packings }: Arrangement): Required<Ingredient> {
    const { source, offset } = operands[slot];
    if (source.kind === 'constant' && !this.#recipes.has(source))
      this.#recipes.set(source, tensorRecipe(this.workspace, source.tensor));
    const recipe = this.#recipes.get(source)!;
    const packing = packings.find((candidate) => candidate.slot === slot);
    if (!packing) return { recipe, offset };
    if (!this.#packed.has(packing)) this.#packed.set(packing, new Map());
    const [packed, key] = [this.#packed.get(packing)!, `${source.id}+${offset}`];
    if (!packed.has(key))
      packed.set(key, kernelRecipe(this.workspace, packing.copy, [{ recipe, offset }, { offset: 0 }], packing));
    return { recipe: packed.get(key)!, offset: 0 };
  }

  #fold(step: Step, results: readonly Primitive[]): boolean {
    const { nest, operands } = step;
    const [{ slot: output }] = nest.stores;
    const target = operands[output].source;
    if (operands.some(({ source }, slot) => slot !== output && !this.isConstant(source))) return false;
    if (target.kind === 'assembly' || results.includes(target) || nest.terms.some((term) => term.op === 'lookup'))
      return false;
    const arrangement = this.#arrange(step, []);
    const ingredients = operands.map((_, slot) =>
      slot === output ? { offset: 0 } : this.#ingredient(step, slot, arrangement),
    );
    this.#recipes.set(target, kernelRecipe(this.workspace, arrangement.packed, ingredients, { size: target.size }));
    return true;
  }

  /** `locate` finds what is not constant. A factor that several steps use, as in an unrolled loop, is packed once. */
  *passesOf(steps: readonly Step[], locate: (view: View) => Argument): Task<Pass[]> {
    const packed = new Map<string, Place>();
    return (yield* mapInPieces(steps, (step) => this.#passesOf(step, locate, packed))).flat();
  }

  /** The step's own pass comes last, after any that pack its factors. */
  #passesOf(step: Step, locate: (view: View) => Argument, places: Map<string, Place>): Pass[] {
    const { workspace } = this;
    const { name, ops, operands } = step;
    const arrangement = this.#arranged.get(step)!;
    const { packed, packings, work, flops, sizes } = arrangement;
    const passes: Pass[] = [];
    const args = operands.map((view, slot): Argument => {
      if (this.isConstant(view.source)) {
        const { recipe, offset } = this.#ingredient(step, slot, arrangement);
        return this.#addresses.get(recipe)! + offset * LANE_BYTES;
      }
      const packing = packings.find((candidate) => candidate.slot === slot);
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
    return [...passes, { name, kind: `${ops.join('+')} ${sizes}`, flops, vectorized: packed, work, args }];
  }

  /** One call for each pass. */
  *singleCalls(passes: readonly Pass[]): Task<Call[]> {
    yield* this.#generate(passes);
    return yield* mapInPieces(passes, (pass) => this.#callOf(pass));
  }

  *#generate(passes: readonly Pass[]): Task<void> {
    const threads = this.#isSmall ? 1 : this.workspace.backend.threads;
    for (const vectorized of new Set(passes.map((pass) => pass.vectorized))) {
      if (this.#kernels.has(vectorized)) continue;
      this.#kernels.set(vectorized, this.hold(this.workspace.kernel(vectorized, threads)));
      yield;
    }
    let next: readonly Argument[] | undefined;
    for (const pass of passes.toReversed()) {
      const { weights } = this.#kernels.get(pass.vectorized)!;
      if (!weights) continue;
      const own = [pass.args[weights.slot], weights.threadBytes];
      if (weights.fetchesNext) this.#nextWeights.set(pass, next ?? own);
      next = own;
    }
  }

  #argsOf(pass: Pass): readonly Argument[] {
    return this.#nextWeights.has(pass) ? pass.args.concat(this.#nextWeights.get(pass)!) : pass.args;
  }

  #callOf(pass: Pass): Call {
    return { ...labelOf([pass]), kernel: this.#kernels.get(pass.vectorized)!, args: this.#argsOf(pass) };
  }

  /** The passes must not change a variable. `outside` has the buffers that anything else uses. */
  *chainedCalls(passes: readonly Pass[], outside: ReadonlySet<Buffer>): Task<Call[]> {
    if (this.#isSmall) return yield* this.singleCalls(passes);
    const { backend } = this.workspace;
    const turn = turnAbout(backend);
    const stretches = (yield* intoStretches(passes, outside, backend)).map((stretch) => ({
      ...stretch,
      passes: stretch.passes.map(turn),
    }));
    yield* this.#generate(stretches.flatMap((stretch) => stretch.passes));
    const loaded = stretches.map((stretch) => ({ ...stretch, fills: asRiders(stretch.fills, this.#tilesOf(stretch)) }));
    yield* this.#generate(loaded.flatMap((stretch) => stretch.fills));
    return yield* mapInPieces(loaded, (stretch) =>
      stretch.bands || stretch.fills.length ? this.#chained(stretch) : this.#callOf(stretch.passes[0]),
    );
  }

  #tilesOf({ passes, bands }: Stretch): number {
    return bands ?? this.#kernels.get(passes[0].vectorized)!.tiles;
  }

  #chained(stretch: Stretch): Call {
    const { passes, bands, fills } = stretch;
    const links = [...passes, ...fills].map((pass) => ({
      kernel: this.#kernels.get(pass.vectorized)!.compiled,
      args: this.#argsOf(pass),
    }));
    const { kernel: compiled, args } = this.workspace.backend.chain(links);
    const [label, kernel] = [labelOf(passes), { compiled, tiles: this.#tilesOf(stretch) }];
    return { ...label, kind: bands ? `${bands} bands of ${label.kind}` : label.kind, kernel, args };
  }
}
