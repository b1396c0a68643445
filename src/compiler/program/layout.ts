// From a blueprint to calls and addresses. A program is kept for each set of shapes, so none of this holds a primitive.
import type { Block } from '../../codegen/backend.js';
import type { DType } from '../../core/dtype.js';
import { sizeOf, type Shape } from '../../core/shape.js';
import { mapInPieces, type Task } from '../../core/task.js';
import type { VariableCell } from '../../kernel/variable-cell.js';
import { Refusal, type Primitive, type View } from '../primitives/primitive.js';
import { isWhole } from '../primitives/view.js';
import { separateBorders } from './borders.js';
import { CallBuilder, type Call } from './calls.js';
import { fuse } from './fusion.js';
import { planLoans, type Borrower, type LoanPlan } from './loans.js';
import { planMemory, type Buffer, type MemoryPlan } from './memory-plan.js';
import { buffersOf, type Argument, type Pass } from './pass.js';
import { placeInPlace } from './placement.js';
import type { Resident } from './resident.js';
import type { Holder } from './shared.js';
import { stepOf, type Step } from './step.js';
import { LANE_BYTES, type Workspace } from './workspace.js';

/** A dense view that becomes a tensor after a run. */
export interface Output extends View {
  readonly dtype: DType;
}

export interface Blueprint {
  /** These are given on each run. */
  readonly inputs: readonly Primitive[];
  /** Of the inputs that are tensors, which come first. */
  readonly inputTypes: readonly DType[];
  /** Inputs that are variables. An update is a dense view of something computed. */
  readonly variables: readonly { readonly cell: VariableCell; readonly input: Primitive; readonly update?: View }[];
  readonly outputs: readonly Output[];
  /** These are computed only for the indices that they check. */
  readonly checks: readonly Primitive[];
}

/** Lanes of a variable's block, or else of the arena. */
export interface Span {
  readonly block: Block | undefined;
  readonly start: number;
  readonly size: number;
}

export interface Layout {
  /** `slot` is that of the call's first argument. */
  readonly calls: readonly (Omit<Call, 'args'> & { readonly slot: number })[];
  /** The calls before this one change no variable. */
  readonly firstUpdate: number;
  /** The calls from this one on fill borders, which last until another program has used the arena. */
  readonly firstFill: number;
  /** The arguments of all the calls. Those that are marked count in bytes from the arena's start. */
  readonly args: Float64Array;
  readonly isInArena: Uint8Array;
  /** In lanes. */
  readonly arenaSize: number;
  readonly borrow: Borrower | undefined;
  /** Undefined for one that is lent, or that nothing reads. */
  readonly inputs: readonly (Span | undefined)[];
  readonly outputs: readonly { readonly dtype: DType; readonly shape: Shape; readonly span: Span }[];
  readonly residents: readonly Resident[];
  /** `span` has the new value, unless that is computed in place. */
  readonly updates: readonly { readonly resident: Resident; readonly span: Span | undefined }[];
}

function flatten(
  calls: readonly Call[],
  { offsets }: MemoryPlan,
  loans?: LoanPlan,
): Pick<Layout, 'calls' | 'args' | 'isInArena' | 'borrow'> {
  const args = calls.flatMap((call) => call.args);
  let end = 0;
  return {
    calls: calls.map(({ name, kind, flops, kernel, args: { length } }) => {
      return { name, kind, flops, kernel, slot: (end += length) - length };
    }),
    args: new Float64Array(
      args.map((arg) => (typeof arg === 'number' ? arg : ((offsets.get(arg.buffer) ?? 0) + arg.offset) * LANE_BYTES)),
    ),
    isInArena: new Uint8Array(args.map((arg) => (typeof arg === 'number' ? 0 : 1))),
    borrow: loans?.borrowerFor(args),
  };
}

/** Generates the kernels and packs the weights, which it gives to `hold`. */
export function* layOut(workspace: Workspace, blueprint: Blueprint, hold: Holder): Task<Layout> {
  const { inputs, variables, outputs, checks } = blueprint;
  const results = [...outputs, ...variables.flatMap(({ update }) => update ?? [])].map((view) => view.source);
  const groups = yield* fuse([...results, ...checks]);
  const builder = new CallBuilder(workspace, hold);
  yield* builder.take(yield* mapInPieces(groups, stepOf), results);
  const touched = new Set([...builder.steps.flatMap((step) => step.operands.map((view) => view.source)), ...results]);
  const residents = new Map<Primitive, Resident>();
  const inPlace = new Map<Primitive, Primitive>();
  for (const { cell, input, update } of variables) {
    if (cell.peek().size !== input.size) throw new Refusal('a variable has changed its size');
    if (update || touched.has(input)) residents.set(input, hold(workspace.resident(cell)));
    if (update && isWhole(update)) inPlace.set(update.source, input);
  }

  const { fills, others, kinds } = separateBorders(builder.steps, workspace.backend.target);
  const isFixed = (primitive: Primitive): boolean => builder.isConstant(primitive) || residents.has(primitive);
  const loans = planLoans(workspace.backend.lender, blueprint);
  const isReserved = (home: Primitive): boolean => isFixed(home) || kinds.has(home) || !!loans?.has(home);
  const { homeOf, firstUpdate } = placeInPlace(others, results, isReserved, inPlace);
  loans?.addOutputs(outputs, results.map(homeOf), (home) => !isReserved(home) && home.kind !== 'input');
  const argumentOf = ({ source, offset }: View): Argument => {
    const home = homeOf(source);
    const resident = residents.get(home);
    return resident ? resident.block.address + offset * LANE_BYTES : { buffer: home, offset };
  };
  const passesOf = (some: readonly Step[]): Task<Pass[]> => builder.passesOf(some, argumentOf);
  const fed = inputs.filter((input) => touched.has(input));
  const kept = results.map(homeOf).filter((home) => !isFixed(home));
  const updating = yield* builder.singleCalls(yield* passesOf(others.slice(firstUpdate)));
  const outside = new Set([...fed, ...kept, ...kinds.keys(), ...updating.flatMap(({ args }) => buffersOf(args))]);
  const computing = yield* builder.chainedCalls(yield* passesOf(others.slice(0, firstUpdate)), outside);
  const calls = [...computing, ...updating];
  const moments: Buffer[][] = [fed, ...calls.map(({ args }) => buffersOf(args)), kept];
  const memory = planMemory(
    moments.map((buffers) => buffers.filter((buffer) => !loans?.has(buffer))),
    kinds,
  );

  const spanOf = (source: Primitive, offset: number, size: number): Span => {
    const home = homeOf(source);
    return { block: residents.get(home)?.block, start: offset + (memory.offsets.get(home) ?? 0), size };
  };
  return {
    ...flatten([...calls, ...(yield* builder.singleCalls(yield* passesOf(fills)))], memory, loans),
    firstUpdate: updating.length ? computing.length : Infinity,
    firstFill: calls.length,
    arenaSize: memory.size,
    inputs: inputs.map((input) => (memory.offsets.has(input) ? spanOf(input, 0, input.size) : undefined)),
    outputs: outputs.map(({ dtype, shape, source, offset }) => ({
      dtype,
      shape,
      span: spanOf(source, offset, sizeOf(shape)),
    })),
    residents: [...residents.values()],
    updates: variables.flatMap(({ input, update }) => {
      if (!update) return [];
      const span = homeOf(update.source) === input ? undefined : spanOf(update.source, update.offset, input.size);
      return { resident: residents.get(input)!, span };
    }),
  };
}
