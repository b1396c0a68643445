// Lets tapes and traces see into a loaded model.
import { Replayer } from '../autodiff/replay.js';
import type { Tensor } from '../core/tensor.js';
import { GraphCall } from '../eager/graph-call.js';
import type { Variable } from '../eager/variable.js';
import type { Body } from '../graph/body.js';
import type { Operation, Output } from '../graph/operation.js';
import { findEndpoints, neededOperations, Pruner, type RunPlan } from '../graph/prune.js';
import { emit } from '../kernel/builder.js';
import type { RunOptions } from '../session/options.js';
import type { Session } from '../session/session.js';
import { compileWith } from './function-session.js';

/** Makes a call as `run` would, in a way that tapes and traces can follow. */
export type ObservedCall = (args: readonly Tensor[], options: RunOptions | undefined, run: () => Tensor[]) => Tensor[];

export class DifferentiableModel {
  readonly #replayer: Replayer;
  readonly #functions = new Map<string, GraphCall<RunOptions>>();

  constructor(
    private readonly session: Session,
    private readonly variableAt: (operation: Operation) => Variable | undefined,
  ) {
    this.#replayer = new Replayer(session.graph.library);
  }

  /** The values of handles and constants. A variable's handle is that of its `Variable`, which is what tapes watch. */
  fetch(outputs: readonly Output[]): Tensor[] {
    const handles = outputs.map(({ operation }) => this.variableAt(operation)?.handle);
    const fetches = outputs.filter((_, i) => !handles[i]);
    const fetched = fetches.length ? this.session.runOnHost({ fetches }) : [];
    return handles.map((handle) => handle ?? fetched.shift()!);
  }

  /** A run of the session's graph, whose variables and tables become further arguments. */
  callOf(plan: RunPlan): ObservedCall {
    const { graph } = this.session;
    const endpoints = findEndpoints(graph, plan);
    const isState = (operation: Operation): boolean =>
      !!this.variableAt(operation) || (!operation.inputs.length && operation.op?.outputs[0]?.dtype === 'resource');
    const state = neededOperations(endpoints)
      .filter(isState)
      .map((operation) => operation.output(0));
    const handles = this.fetch(state);
    const feeds = [...endpoints.feeds, ...state];
    let body: Body | undefined;
    const call = new GraphCall((args) => {
      body ??= new Pruner(graph).prune({ ...endpoints, feeds });
      // A reference variable is fed its value.
      const read = (arg: Tensor, { dtype }: Output): Tensor => emit('ReadVariableOp', [arg], { dtype });
      const values = args.map((arg, i) =>
        arg.dtype === 'resource' && feeds[i].port?.arg.isRef ? read(arg, feeds[i]) : arg,
      );
      return this.#replayer.replay(body, values);
    }, compileWith(this.session.restrictions));
    return (args, options, run) => {
      this.session.requireOpen();
      return call.call([...args, ...handles], options, run);
    };
  }

  callFunction(name: string, args: readonly Tensor[]): Tensor[] {
    const { session } = this;
    session.requireOpen();
    if (!this.#functions.has(name)) {
      const callee = this.#replayer.callee({ name, attrs: {} });
      this.#functions.set(name, new GraphCall(callee, compileWith(session.restrictions)));
    }
    return this.#functions.get(name)!.call(args, undefined, () => session.callFunction(name, args));
  }
}
