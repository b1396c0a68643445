// Constants in a back end's memory. Each is made once for its key, however many programs use it.
import { ARGUMENT_BYTES } from '../../codegen/backend.js';
import type { Packing } from '../../codegen/kernels/packing.js';
import type { Routine } from '../../codegen/kernels/routine.js';
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import { Storage } from '../../core/storage.js';
import type { Task } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import { LANE_BOUND, Lanes } from './lanes.js';
import { writeInPieces } from './pace.js';
import { holderOf, releaseAll, type Holder, type Lease } from './shared.js';
import { LANE_BYTES, writeAddress, type Kernel, type Room, type Workspace } from './workspace.js';

/** From this many lanes on, a constant is made in several pieces. */
const LARGE_CONSTANT = 2 ** 19;

export interface Recipe {
  readonly key: string;
  /** In lanes. */
  readonly size: number;
  fill(room: Room): Task<void>;
}

export function tensorRecipe(workspace: Workspace, tensor: Tensor): Recipe {
  return {
    key: workspace.keyOf(tensor),
    size: tensor.size,
    *fill({ words }) {
      const { dtype, size, storage } = tensor;
      const lanes = new Lanes(words);
      if (size < LARGE_CONSTANT || dtype !== 'float32') return lanes.load(tensor);
      if (!(storage instanceof Storage)) return void (yield* writeInPieces(lanes, tensor, LANE_BOUND));
      const floats = new Float32Array(words.buffer, words.byteOffset, size);
      if (!storage.readInPieces || !(yield* storage.readInPieces(floats))) lanes.load(tensor);
    },
  };
}

/** A place in a constant; without a recipe, in the one that is being made. */
export interface Ingredient {
  readonly recipe?: Recipe;
  readonly offset: number;
}

function* runInPieces(
  workspace: Workspace,
  { compiled, tiles }: Pick<Kernel, 'compiled' | 'tiles'>,
  args: readonly number[],
  tilesAtOnce: number,
  hold: Holder,
): Task<void> {
  const table = hold(workspace.allocate(args.length * ARGUMENT_BYTES));
  args.forEach((arg, slot) => writeAddress(table, slot, arg));
  for (let first = 0; first < tiles; first += tilesAtOnce) {
    yield;
    workspace.backend.run(compiled, table.address, Math.min(tilesAtOnce, tiles - first), first);
  }
}

function runRoutine(
  workspace: Workspace,
  { name, write, args, tiles }: Routine,
  addresses: readonly number[],
  size: number,
  hold: Holder,
): Task<void> {
  const { compiled } = hold(workspace.compiled(name, (target) => ({ code: write(target), tiles: 1 })));
  const tilesAtOnce = Math.ceil((tiles * LARGE_CONSTANT) / size);
  return runInPieces(workspace, { compiled, tiles }, [...addresses, ...args], tilesAtOnce, hold);
}

/** What a kernel computes from other constants, which are in memory only while it does. */
export function kernelRecipe(
  workspace: Workspace,
  vectorized: VectorizedNest,
  ingredients: readonly Ingredient[],
  { size, copier, rework }: Pick<Packing, 'size' | 'copier' | 'rework'>,
): Recipe {
  const kernelKey = JSON.stringify(vectorized);
  return {
    key: `${kernelKey}${rework ? rework.name + rework.args.join() : ''}(${ingredients.map(({ recipe, offset }) => `${recipe?.key}+${offset}`).join()})`,
    size,
    *fill(block) {
      const leases: Lease<unknown>[] = [];
      const hold = holderOf(leases);
      try {
        const addresses: number[] = [];
        for (const { recipe, offset } of ingredients) {
          const room = recipe ? hold(workspace.scratch(recipe.size)) : block;
          if (recipe) yield* recipe.fill(room);
          addresses.push(room.address + offset * LANE_BYTES);
        }
        // The padding of a panel is multiplied too, and a stray subnormal there is slow in WebAssembly.
        const { nest, vectorAxis } = vectorized;
        if (nest.axes[vectorAxis]?.size % workspace.backend.target.lanes) block.words.fill(0);
        if (copier) {
          yield* runRoutine(workspace, copier, addresses, size, hold);
        } else {
          const kernel = hold(workspace.kernel(vectorized, workspace.backend.threads, kernelKey));
          const tilesAtOnce = size < LARGE_CONSTANT ? kernel.tiles : workspace.backend.threads;
          yield* runInPieces(workspace, kernel, addresses, tilesAtOnce, hold);
        }
        if (rework) yield* runRoutine(workspace, rework, [block.address], size, hold);
      } finally {
        releaseAll(leases);
      }
    },
  };
}
