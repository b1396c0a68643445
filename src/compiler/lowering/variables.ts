// Resource variables while a cluster is specialised.
import type { DType } from '../../core/dtype.js';
import type { Tensor } from '../../core/tensor.js';
import { handleOf, type ResourceHandle } from '../../kernel/resources.js';
import { VariableCell } from '../../kernel/variable-cell.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal } from '../primitives/primitive.js';
import { INT64_INPUT_BOUND } from '../program/lanes.js';
import { Pending, type Operand } from './operand.js';

/** A refusal that may not hold next time. */
export class Uninitialized extends Refusal {}

export interface VariableUse {
  readonly handle: ResourceHandle;
  readonly cell: VariableCell;
  readonly version: number;
  /** A tensor where the value is folded into the program, and otherwise one of the program's inputs. */
  readonly initial: Tensor | Pending;
  current: Operand;
}

/** The variables that change too often to be folded, and whether it is the cluster itself that writes each. */
export type Volatile = WeakMap<VariableCell, boolean>;

export class Variables {
  readonly uses = new Map<VariableCell, VariableUse>();

  constructor(
    private readonly graph: PrimitiveGraph,
    private readonly volatile: Volatile,
  ) {}

  use(handleTensor: Tensor, dtype?: DType): VariableUse {
    const handle = handleOf(handleTensor);
    const cell = handle.resource;
    if (!(cell instanceof VariableCell && cell.isInitialized)) throw new Uninitialized(`'${handle.name}' has no value`);
    if (dtype && cell.dtype !== dtype) throw new Refusal(`'${handle.name}' is ${cell.dtype}`);
    if (!this.uses.has(cell)) {
      const initial = this.volatile.has(cell)
        ? new Pending(cell.dtype, this.graph.input(cell.peek().shape, this.volatile.get(cell)), INT64_INPUT_BOUND)
        : cell.share();
      this.uses.set(cell, { handle, cell, version: cell.version, initial, current: initial });
    }
    return this.uses.get(cell)!;
  }
}
