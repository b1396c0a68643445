// The control edges that make a traced function's effects happen in the order in which they were written.
import type { Operation } from '../graph/operation.js';
import { findOpDef } from '../kernel/registry.js';
import type { FunctionDef } from '../proto/generated/messages.js';

const READS = /^(ReadVariableOp|ResourceGather|VariableShape|VarIsInitializedOp|LookupTable(Find|Size|Export))/;
/** Their only state is a stream of their own. */
const DRAWS = /^(Random[A-Z]|(Parameterized)?TruncatedNormal$|Multinomial$)/;

const hasEffects = (type: string): boolean => !!findOpDef(type)?.stateful && !READS.test(type) && !DRAWS.test(type);

/** Two handles may name one variable, so all state counts as one: only reads may overtake each other. */
export class ProgramOrder {
  #lastEffect: Operation[] = [];
  #reads: Operation[] = [];

  /** `create` is told what the op must come after. */
  add(type: string, create: (after: Operation[]) => Operation): Operation {
    if (hasEffects(type)) {
      const operation = create([...this.#lastEffect, ...this.#reads]);
      [this.#lastEffect, this.#reads] = [[operation], []];
      return operation;
    }
    if (!READS.test(type)) return create([]);
    this.#reads.push(create(this.#lastEffect));
    return this.#reads.at(-1)!;
  }

  /** TensorFlow runs only those effects of a function that it lists. The last one waits for the others. */
  listEffects({ nodeDef, controlRet, signature }: FunctionDef): void {
    const name = nodeDef.findLast(({ op }) => hasEffects(op))?.name;
    if (name === undefined) return;
    signature!.controlOutput.push(name);
    controlRet[name] = name;
  }
}
