import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import type { BodyNode } from '../graph/body.js';
import { KernelContext } from '../kernel/context.js';
import type { Routine, Value } from '../kernel/definition.js';
import type { Execution } from './execution.js';
import { Frame } from './frame.js';

/** An op that calls functions, such as `While`, between two of its calls. */
export class RoutineFrame extends Frame {
  readonly #node: BodyNode;
  readonly #calls: ReturnType<Routine>;
  readonly #inputs: readonly Value[];
  #args: readonly Tensor[] | undefined = undefined;

  constructor(node: BodyNode, values: readonly Value[], execution: Execution) {
    super();
    const { op } = node;
    this.#node = node;
    this.#inputs = values;
    this.#calls = op.implementation!.routine!(new KernelContext(op, values, execution), op.tensorsOf(values));
  }

  resume(execution: Execution, returned: readonly Tensor[] | undefined): readonly Tensor[] | Frame {
    try {
      const next = this.#calls.next(returned!);
      if (next.done) return this.#checked(next.value);
      this.#args = next.value.args;
      return execution.call(next.value);
    } catch (error) {
      throw execution.locate(error, this.#node);
    }
  }

  override held(): unknown {
    return [this.#inputs, this.#args];
  }

  #checked(results: readonly Tensor[]): readonly Tensor[] {
    const { op } = this.#node;
    const { outputs } = op;
    if (results.length === outputs.length && results.every(({ dtype }, i) => dtype === outputs[i].dtype))
      return results;
    const given = results.map((result) => result.dtype).join(', ');
    throw invalidArgument(`the outputs must be [${op.outputTypes.join(', ')}], but the function gave [${given}]`);
  }
}
