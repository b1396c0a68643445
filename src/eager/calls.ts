// Eager ops that call functions, such as `If` and `While`. They run on the executor, as they do in a session.
import { Replayer } from '../autodiff/replay.js';
import { createOptimizer } from '../compiler/index.js';
import { currentMeter } from '../core/meter.js';
import type { Tensor } from '../core/tensor.js';
import { functionsIn } from '../graph/add-operation.js';
import { bodyNode } from '../graph/binding.js';
import { FunctionLibrary } from '../graph/library.js';
import type { GraphFunction } from '../graph/to-function.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import { Execution } from '../runtime/execution.js';
import { Program } from '../runtime/program.js';
import { RoutineFrame } from '../runtime/routine-frame.js';
import './symbolic-gradient.js';

/** Keyed by an environment and then by each function, so compiled code lasts as long as its functions do. */
class ProgramTree extends WeakMap<object, ProgramTree> {
  program: Program | undefined;
}

const programs = new ProgramTree();
const callees = new WeakMap<BoundOp, readonly GraphFunction[]>();

/** A bound op knows its functions only by name, and outside a graph no library says what a name means. */
export function rememberFunctions(op: BoundOp, attrs: Readonly<Record<string, unknown>>): void {
  callees.set(op, functionsIn(attrs));
}

export const calleesOf = (op: BoundOp): readonly GraphFunction[] => callees.get(op) ?? [];

function libraryOf(functions: readonly GraphFunction[]): FunctionLibrary {
  const library = new FunctionLibrary();
  library.add(functions.flatMap((callee) => callee.definitions));
  return library;
}

function programOf(functions: readonly GraphFunction[], environment: Environment): Program {
  let tree = programs;
  for (const key of [environment, ...functions]) {
    if (!tree.has(key)) tree.set(key, new ProgramTree());
    tree = tree.get(key)!;
  }
  return (tree.program ??= new Program(libraryOf(functions), createOptimizer));
}

export function runRoutine(op: BoundOp, inputs: readonly Tensor[], environment: Environment): Tensor[] {
  const { resources, files } = environment;
  const program = programOf(calleesOf(op), environment);
  const execution = new Execution({ program, resources, files, meter: currentMeter() });
  execution.push(new RoutineFrame(bodyNode(op), inputs, execution));
  execution.advance();
  return [...execution.results!];
}

/** Goes through the functions op by op, for a tape or a trace. */
export const replayRoutine = (op: BoundOp, inputs: readonly Tensor[]): Tensor[] =>
  new Replayer(libraryOf(calleesOf(op))).call(op, inputs);
