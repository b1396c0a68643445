// `While`, where it is traced or recorded. The forward loop pushes what it saves onto lists, and a second loop pops it.
import { toTensor } from '../core/literal.js';
import { invalidArgument, unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { emit, emitAll, staticShape, zerosLike } from '../kernel/builder.js';
import { toDense } from '../kernel/gradient.js';
import { isTrue } from '../ops/control/calls.js';
import type { Gradients } from './backprop.js';
import { dtypesOf, statelessPrefix } from './branches.js';
import { assemble, Linearization, substitutesOf, type Backward } from './linearization.js';
import { recorderOf, withRecordings } from './recording.js';
import { zeroGradient } from './sum.js';
import { keyOf, knownOf, relaxed, typeOf, type Known } from './symbolic.js';
import { currentTrace } from './current-trace.js';
import { Trace, type Callee } from './trace.js';

const invariantsOf = ({ parameters, results }: Trace): boolean[] =>
  results.map((result, i) => result === parameters[i]);

/** What holds in the next iteration too. */
function afterIteration(known: readonly Known[], { parameters, results }: Trace): Known[] {
  if (dtypesOf(results) !== dtypesOf(parameters))
    throw invalidArgument(`a loop's body takes [${dtypesOf(parameters)}], but gives [${dtypesOf(results)}]`);
  return known.map((before, i) => (results[i] === parameters[i] ? before : relaxed(before, typeOf(results[i]))));
}

function addLoop(cond: Callee, body: Callee, args: readonly Tensor[]): Tensor[] {
  let [known, before]: Known[][] = [args.map(knownOf)];
  let trace: Trace;
  do {
    trace = new Trace(known).run(body);
    [before, known] = [known, afterIteration(known, trace)];
  } while (keyOf(known) !== keyOf(before));
  const functions = [new Trace(known).run(cond).toFunction('loop_condition'), trace.toFunction('loop_body')];
  const attrs = { cond: functions[0], body: functions[1], output_shapes: known.map(({ shape }) => shape) };
  const rebuild: Callee = (given) => loop(cond, body, given);
  const outputs = currentTrace()!.add(`${statelessPrefix(functions)}While`, args, attrs, rebuild, known);
  return invariantsOf(trace).map((isInvariant, i) => (isInvariant ? args[i] : outputs[i]));
}

/** The halves of a body, for what is known and tracked in any iteration. */
function linearizeBody(body: Callee, known: readonly Known[], tracked: readonly boolean[]): Linearization {
  const half = new Linearization(body, known, tracked);
  const nextKnown = afterIteration(known, half.forward);
  const nextTracked = tracked.map((isTracked, i) => isTracked || half.tracks(half.forward.results[i]));
  const isSettled = keyOf(nextKnown) === keyOf(known) && String(nextTracked) === String(tracked);
  return isSettled ? half : linearizeBody(body, nextKnown, nextTracked);
}

const elementShapeOf = (tensor: Tensor): Tensor => toTensor(staticShape(tensor) ?? -1, 'int32');

/** One recorded loop. */
class RecordedLoop {
  readonly #invariant: readonly boolean[];
  /** The tensors of the body that each iteration saves. */
  readonly #saved: readonly Tensor[];
  /** The loop's results, the number of iterations, and a list for each saved tensor. */
  #outputs: readonly Tensor[] = [];

  constructor(
    private readonly half: Linearization,
    private readonly args: readonly Tensor[],
  ) {
    const { parameters } = half.forward;
    this.#invariant = invariantsOf(half.forward);
    const changing = parameters.filter(({ dtype }, i) => !this.#invariant[i] && dtype !== 'variant');
    const all = new Set([...half.saved, ...changing]);
    this.#saved = [...all].filter((tensor) => !this.#invariant[parameters.indexOf(tensor)]);
  }

  /** Gives the loop's results, and all that was newly computed. */
  forward(cond: Callee): { results: Tensor[]; outputs: Tensor[] } {
    const { half, args } = this;
    const count = args.length;
    const lists = this.#saved.map((tensor) =>
      emit('EmptyTensorList', [elementShapeOf(tensor), -1], { element_dtype: tensor.dtype }),
    );
    const body: Callee = (given) => {
      const computed = half.compute(given, [...half.forward.results, ...this.#saved]);
      const pushed = computed.slice(count).map((item, i) => emit('TensorListPushBack', [given[count + 1 + i], item]));
      return [...computed.slice(0, count), emit('AddV2', [given[count], 1]), ...pushed];
    };
    const outputs = loop((given) => cond(given.slice(0, count)), body, [...args, toTensor(0, 'int32'), ...lists]);
    this.#outputs = outputs;
    return { results: outputs.slice(0, count), outputs: outputs.filter((_, i) => !this.#invariant[i]) };
  }

  /** `given` has one gradient for each of the `outputs` of `forward`. */
  pullBack(given: Gradients, wanted: readonly boolean[]): Gradients {
    const { half, args } = this;
    const { parameters } = half.forward;
    let next = 0;
    const gradients = args.map((_, i) => (this.#invariant[i] ? null : given[next++]));
    if (given.slice(next).some(Boolean))
      throw unimplemented('a tape cannot differentiate its own gradient of a loop: use a second tape around it');
    const { carried, backward } = this.#plan(gradients, wanted);
    const summed = args.flatMap((_, i) => (this.#invariant[i] && backward.gradients[i] ? [i] : []));
    const fixed = args.flatMap((_, i) => (this.#invariant[i] ? [i] : []));
    const [count, ...lists] = this.#outputs.slice(args.length);

    // The state is the gradients that are carried, those that are summed, the invariants, the lists and a count.
    const body: Callee = (state) => {
      const rest = [...state];
      const [seeds, sums, constants, stacks] = [carried, summed, fixed, lists].map(({ length }) =>
        rest.splice(0, length),
      );
      const popped = this.#saved.map((tensor, i) =>
        emitAll('TensorListPopBack', [stacks[i], elementShapeOf(tensor)], { element_dtype: tensor.dtype }),
      );
      const values = substitutesOf(
        [...fixed.map((i) => parameters[i]), ...this.#saved],
        [...constants, ...popped.map(([, item]) => item)],
      );
      const found = assemble(backward, half.pullBack(backward, seeds, values));
      return [
        ...carried.map((i, at) => (found[i] ? toDense(found[i]) : zerosLike(values.get(parameters[i]) ?? seeds[at]))),
        ...summed.map((i, at) => emit('AddN', [sums[at], toDense(found[i]!)])),
        ...constants,
        ...popped.map(([stack]) => stack),
        emit('Sub', [rest[0], 1]),
      ];
    };
    const results = loop((state) => [emit('Greater', [state.at(-1)!, 0])], body, [
      ...carried.map((i) => (gradients[i] ? toDense(gradients[i]) : zerosLike(this.#outputs[i]))),
      ...summed.map((i) => zeroGradient(args[i], backward.gradients[i]!.dtype)),
      ...fixed.map((i) => args[i]),
      ...lists,
      count,
    ]);
    const order = [...carried, ...summed];
    return args.map((_, i) => results[order.indexOf(i)] ?? null);
  }

  /** A value carries a gradient between iterations if it has one at the end, or gets one from another that does. */
  #plan(gradients: Gradients, wanted: readonly boolean[]): { carried: number[]; backward: Backward } {
    const { half } = this;
    const { parameters, results } = half.forward;
    const sources = parameters.map((parameter, i) => (this.#invariant[i] ? wanted[i] : half.tracks(parameter)));
    const carried = new Set(gradients.flatMap((gradient, i) => (gradient && sources[i] ? [i] : [])));
    for (;;) {
      const before = [...carried];
      const backward = half.backward(
        before.map((i) => results[i]),
        sources,
      );
      backward.gradients.forEach((gradient, i) => gradient && !this.#invariant[i] && carried.add(i));
      if (carried.size === before.length) return { carried: before, backward };
    }
  }
}

function holds(answer: readonly Tensor[]): boolean {
  if (answer.length !== 1) throw invalidArgument(`the condition must give one result, not ${answer.length}`);
  return isTrue(answer[0]);
}

/** Calls `body` while `cond` holds: now, or in the graph that is being traced. */
export function loop(cond: Callee, body: Callee, args: readonly Tensor[]): Tensor[] {
  if (!currentTrace()) {
    while (holds(cond(args))) args = body(args);
    return [...args];
  }
  const recorder = recorderOf(args);
  if (!recorder) return addLoop(cond, body, args);
  const recorded = new RecordedLoop(linearizeBody(body, args.map(knownOf), recorder.tracked), args);
  const { results, outputs } = withRecordings(recorder.others, () => recorded.forward(cond));
  recorder.recording.add({ inputs: args, outputs, rule: (gradients, wanted) => recorded.pullBack(gradients, wanted) });
  return results;
}

/** The op `For`. */
export function forLoop(body: Callee, inputs: readonly Tensor[]): Tensor[] {
  const [start, limit, delta] = inputs;
  const towards = (from: Tensor, to: Tensor): Tensor => emit('Sign', [emit('Sub', [to, from])]);
  const leadsThere = emit('Equal', [towards(start, limit), emit('Sign', [delta])]);
  const isSound = emit('LogicalOr', [leadsThere, emit('Equal', [start, limit])]);
  emitAll('Assert', [isSound, 'steps of', delta, 'never lead from', start, 'to', limit]);
  return loop(
    ([i, end, step]) => [emit('Greater', [emit('Mul', [towards(i, end), step]), 0])],
    ([i, end, step, ...values]) => [emit('AddV2', [i, step]), end, step, ...body([i, ...values])],
    inputs,
  ).slice(3);
}
