import type { FastLoops } from '../core/fast-loops.js';
import { currentMeter } from '../core/meter.js';
import { internal, StatusError, unimplemented } from '../core/status.js';
import type { Body } from '../graph/body.js';
import { flowRoleOf } from '../graph/control-flow.js';
import { instanceKey, instantiate } from '../graph/instantiate.js';
import { FunctionLibrary, functionNameOf } from '../graph/library.js';
import type { GraphFunction } from '../graph/to-function.js';
import { debugLog } from '../platform/debug.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { DeviceOptimizer, FunctionResolver, Optimizer } from './body-call.js';
import { DataflowPlan } from './dataflow-plan.js';
import type { Device } from './devices/device.js';
import { Placer } from './devices/placer.js';
import type { Plan } from './frame.js';
import { ListPlan } from './list-plan.js';
import { choiceOf, flagsOf, withoutUntakenBranches } from './untaken-branches.js';

export type OptimizerFactory = (resolve: FunctionResolver) => Optimizer | undefined;

const LARGE_PLAN_BYTES = 2 ** 24;
const dropped = new FinalizationRegistry((release: () => void) => release());

/** The code of one session: its function instances, its optimizer, and a plan for each body that has run. */
export class Program {
  /** Functions that were made while the graph ran. They are no part of it. */
  readonly #derived = new FunctionLibrary();
  readonly #createOptimizer: OptimizerFactory;
  #optimizer: { readonly value: Optimizer | undefined } | undefined;
  readonly #deviceOptimizers = new Map<Device, DeviceOptimizer>();
  readonly #instances = new Map<string, { readonly body: Body; plan?: Plan }>();
  /** Spares a loop the making of a key in each iteration. */
  #plansByCallee = new WeakMap<FunctionAttr, Plan>();
  #plansByBody = new WeakMap<Body, Plan>();
  /** Why functions could not be instantiated for the optimizer. */
  readonly #refusals = new WeakSet<object>();

  constructor(
    readonly library: FunctionLibrary,
    createOptimizer: OptimizerFactory,
    readonly placer = new Placer(),
  ) {
    this.#createOptimizer = createOptimizer;
  }

  get loops(): FastLoops | undefined {
    return this.#optimizer?.value?.loops;
  }

  /** Plans `body` as it is. */
  planOf(body: Body): Plan {
    let plan = this.#plansByBody.get(body);
    if (!plan) {
      plan = body.nodes.some(({ op }) => flowRoleOf(op.type)) ? new DataflowPlan(body) : new ListPlan(body);
      this.#plansByBody.set(body, plan);
    }
    return plan;
  }

  /** A graph's results may stay on a device; a function's go to its caller, which may have to read them. */
  optimizedPlanOf(body: Body, isGraph = true): Plan {
    const placed = this.placer.place(body, isGraph);
    if (placed !== body || this.placer.isHostOnly) return this.planOf(placed);
    this.#optimizer ??= { value: this.#createOptimizer((callee) => this.#resolve(callee)) };
    if (!this.#optimizer.value) return this.#optimized(body, isGraph);
    const flags = flagsOf(body);
    const planFor = (choices: readonly (number | undefined)[]): Plan =>
      this.#optimized(
        withoutUntakenBranches(body, new Map(flags.map((at, i) => [body.parameters[at], choices[i]]))),
        isGraph,
      );
    if (!flags.length) return planFor([]);
    const [plans, meter] = [new Map<string, Plan>(), currentMeter()];
    return {
      body,
      start(args) {
        const choices = flags.map((at) => choiceOf(args[at]));
        const key = choices.join();
        if (!plans.has(key))
          plans.set(
            key,
            meter.during(() => planFor(choices)),
          );
        return plans.get(key)!.start(args);
      },
    };
  }

  #optimized(body: Body, isGraph: boolean): Plan {
    try {
      const { value, bytes, release } = currentMeter().keep(() => {
        const rest = this.#deviceOptimizerOf(body)?.optimize(body, isGraph) ?? body;
        return this.#optimizer!.value?.optimize(rest, isGraph) ?? rest;
      });
      // A function's plan lasts as long as the session. A graph's may be one of very many that come and go.
      if (isGraph && bytes < LARGE_PLAN_BYTES) release();
      else if (isGraph) dropped.register(value, release);
      return this.planOf(value);
    } catch (error) {
      // A function that cannot be instantiated fails only the runs that call it.
      if (this.#refusals.has(error as object)) return this.planOf(body);
      if (error instanceof StatusError && error.code === 'RESOURCE_EXHAUSTED') {
        debugLog(1, () => `${body.name} takes the plain path: ${error.message}`);
        currentMeter().forgetStep();
        return this.planOf(body);
      }
      throw error;
    }
  }

  #deviceOptimizerOf(body: Body): DeviceOptimizer | undefined {
    const device = this.placer.compilingDeviceOf(body);
    if (device && !this.#deviceOptimizers.has(device)) {
      const optimizer = device.createOptimizer!(
        (callee) => this.#resolve(callee, device),
        (node) => this.placer.requestOf(node) === device,
      );
      this.#deviceOptimizers.set(device, optimizer);
    }
    return device && this.#deviceOptimizers.get(device);
  }

  planOfFunction(callee: FunctionAttr): Plan {
    // Such a plan is not optimized, so later runs must not find it.
    if (this.placer.isHostOnly) return this.planOf(this.#instanceOf(callee).body);
    let plan = this.#plansByCallee.get(callee);
    if (!plan) {
      const instance = this.#instanceOf(callee);
      plan = instance.plan ??= this.optimizedPlanOf(instance.body, false);
      this.#plansByCallee.set(callee, plan);
    }
    return plan;
  }

  /** Lets a routine call a function that it has made. */
  addDerived({ name, definitions }: GraphFunction): FunctionAttr {
    const taken = definitions.map(functionNameOf).find((other) => this.library.has(other));
    if (taken) throw internal(`the graph already has a function named '${taken}'`);
    this.#derived.add(definitions);
    return { name, attrs: {} };
  }

  close(): void {
    this.#optimizer?.value?.close();
    this.#optimizer = undefined;
    for (const optimizer of this.#deviceOptimizers.values()) optimizer.close();
    this.#deviceOptimizers.clear();
    this.#instances.clear();
    this.#plansByCallee = new WeakMap();
    this.#plansByBody = new WeakMap();
  }

  #instanceOf(callee: FunctionAttr): { readonly body: Body; plan?: Plan } {
    const library = this.#derived.has(callee.name) ? this.#derived : this.library;
    const key = instanceKey(library, callee);
    if (!this.#instances.has(key)) {
      const { value: body } = currentMeter().keep(() => instantiate(library, callee));
      this.#instances.set(key, { body });
    }
    return this.#instances.get(key)!;
  }

  #resolve(callee: FunctionAttr, device?: Device): Body {
    try {
      const { body } = this.#instanceOf(callee);
      if (this.placer.place(body, false) !== body || (this.placer.compilingDeviceOf(body) ?? device) !== device)
        throw unimplemented('the function has nodes for another device');
      return body;
    } catch (error) {
      this.#refusals.add(error as object);
      throw error;
    }
  }
}
