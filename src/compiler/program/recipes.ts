// Constants in a back end's memory. Each is made once for its key, however many programs use it.
import type { VectorizedNest } from '../../codegen/kernels/vectorize.js';
import type { Tensor } from '../../core/tensor.js';
import { Lanes } from './lanes.js';
import { holderOf, releaseAll, type Lease } from './shared.js';
import { ARGUMENT_BYTES, LANE_BYTES, writeAddress, type Room, type Workspace } from './workspace.js';

export interface Recipe {
  readonly key: string;
  /** In lanes. */
  readonly size: number;
  fill(room: Room): void;
}

export function tensorRecipe(workspace: Workspace, tensor: Tensor): Recipe {
  return {
    key: workspace.keyOf(tensor),
    size: tensor.size,
    fill: ({ words }) => new Lanes(words).load(tensor),
  };
}

/** A place in a constant; without a recipe, in the one that is being made. */
export interface Ingredient {
  readonly recipe?: Recipe;
  readonly offset: number;
}

/** What a kernel computes from other constants, which are in memory only while it does. */
export function kernelRecipe(
  workspace: Workspace,
  vectorized: VectorizedNest,
  ingredients: readonly Ingredient[],
  size: number,
): Recipe {
  const kernelKey = JSON.stringify(vectorized);
  return {
    key: `${kernelKey}(${ingredients.map(({ recipe, offset }) => `${recipe?.key}+${offset}`).join()})`,
    size,
    fill(block) {
      const leases: Lease<unknown>[] = [];
      const hold = holderOf(leases);
      try {
        const table = hold(workspace.allocate(ingredients.length * ARGUMENT_BYTES));
        ingredients.forEach(({ recipe, offset }, slot) => {
          const room = recipe ? hold(workspace.scratch(recipe.size)) : block;
          recipe?.fill(room);
          writeAddress(table, slot, room.address + offset * LANE_BYTES);
        });
        // The padding of a panel is multiplied too, and a stray subnormal there is slow in WebAssembly.
        const { nest, vectorAxis } = vectorized;
        if (nest.axes[vectorAxis]?.size % workspace.backend.target.lanes) block.words.fill(0);
        const { compiled, tiles } = hold(workspace.kernel(vectorized, workspace.backend.threads, kernelKey));
        workspace.backend.run(compiled, table.address, tiles);
      } finally {
        releaseAll(leases);
      }
    },
  };
}
