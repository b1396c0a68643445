import type { Tensor } from '../core/tensor.js';
import type { Compile } from '../eager/graph-call.js';
import { Graph } from '../graph/graph.js';
import type { GraphFunction } from '../graph/to-function.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { AsyncRunOptions, RunOptions, SessionOptions } from '../session/options.js';
import { Session } from '../session/session.js';

/** Runs one function in a session of its own. Variables come as arguments, so the session has none. */
export class FunctionSession {
  readonly #session: Session;
  readonly #callee: FunctionAttr;

  constructor(definition: GraphFunction, options?: SessionOptions) {
    const graph = new Graph();
    graph.addFunction(definition);
    this.#session = new Session(graph, options);
    this.#callee = { name: definition.name, attrs: {} };
  }

  run(args: readonly Tensor[], options?: RunOptions): Tensor[] {
    return this.#session.callFunction(this.#callee, args, options);
  }

  runAsync(args: readonly Tensor[], options?: AsyncRunOptions): Promise<Tensor[]> {
    return this.#session.callFunctionAsync(this.#callee, args, options);
  }
}

export const compileWith =
  (options?: SessionOptions): Compile<RunOptions> =>
  (definition) => {
    const session = new FunctionSession(definition, options);
    return (args, runOptions) => session.run(args, runOptions);
  };
