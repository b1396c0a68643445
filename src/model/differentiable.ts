// Lets tapes and traces see into a loaded model.
import { Replayer, scopeOfCall, type Scope } from '../autodiff/replay.js';
import { outsideTrace } from '../autodiff/current-trace.js';
import { completeLimits } from '../core/limits.js';
import { Tensor } from '../core/tensor.js';
import { GraphCall } from '../eager/graph-call.js';
import type { Variable } from '../eager/variable.js';
import type { Body } from '../graph/body.js';
import type { Operation, Output } from '../graph/operation.js';
import { findEndpoints, neededOperations, Pruner, type RunPlan } from '../graph/prune.js';
import { emit } from '../kernel/builder.js';
import type { RunOptions } from '../session/options.js';
import type { Session } from '../session/session.js';
import { compileWith } from './function-session.js';
import { savedGradientOf } from './saved-gradients.js';
import type { ModelSource } from './source.js';

/** Makes a call as `run` would, in a way that tapes and traces can follow. */
export type ObservedCall = (args: readonly Tensor[], options: RunOptions | undefined, run: () => Tensor[]) => Tensor[];

/** A saved gradient finds the model's variables among the arguments of a call. */
function rootScope(passed: readonly Tensor[], args: readonly Tensor[]): Scope {
  const own: Scope = (capture) => (capture instanceof Tensor ? capture : undefined);
  return scopeOfCall(own, passed, args);
}

export class DifferentiableModel {
  readonly #replayer: Replayer;
  readonly #functions = new Map<string, GraphCall<RunOptions>>();

  constructor(
    private readonly session: Session,
    private readonly variableAt: (operation: Operation) => Variable | undefined,
    source?: ModelSource,
  ) {
    const valueOf = (id: number): Tensor | undefined => {
      const output = source?.objectGraph.outputOf(id);
      return output && this.fetch([output])[0];
    };
    this.#replayer = new Replayer(
      session.graph.library,
      (name) => source && savedGradientOf(source.metaGraph, name, valueOf),
      completeLimits(session.restrictions.limits),
    );
  }

  /** The values of handles and constants. A variable's handle is that of its `Variable`, which is what tapes watch. */
  fetch(outputs: readonly Output[]): Tensor[] {
    const handles = outputs.map(({ operation }) => this.variableAt(operation)?.handle);
    const fetches = outputs.filter((_, i) => !handles[i]);
    const fetched = fetches.length ? outsideTrace(() => this.session.runOnHost({ fetches })) : [];
    return handles.map((handle) => handle ?? fetched.shift()!);
  }

  /** A run of the session's graph, whose variables and tables become further arguments. */
  callOf(plan: RunPlan): ObservedCall {
    const { graph } = this.session;
    const endpoints = findEndpoints(graph, plan);
    const isState = (operation: Operation): boolean =>
      !!this.variableAt(operation) || (!operation.inputs.length && operation.op?.outputs[0]?.dtype === 'resource');
    const needed = neededOperations(endpoints);
    const state = needed.filter(isState).map((operation) => operation.output(0));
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
      return this.#replayer.replay(
        body,
        needed.map(({ def }) => def),
        values,
        rootScope(handles, args.slice(endpoints.feeds.length)),
      );
    }, compileWith(this.session.restrictions));
    return (args, options, run) => {
      this.session.requireOpen();
      return call.call([...args, ...handles], options, run);
    };
  }

  callFunction(name: string, given: readonly Tensor[], captures: readonly Tensor[]): Tensor[] {
    const { session } = this;
    const args = [...given, ...captures];
    session.requireOpen();
    if (!this.#functions.has(name)) {
      const count = given.length;
      const callee = (all: readonly Tensor[]): Tensor[] =>
        this.#replayer.callFunction({ name, attrs: {} }, all, rootScope(captures, all.slice(count)));
      this.#functions.set(name, new GraphCall(callee, compileWith(session.restrictions)));
    }
    return this.#functions.get(name)!.call(args, undefined, () => session.callFunction(name, args));
  }
}
