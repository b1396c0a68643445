// `If` and `Case`, where they are traced or recorded.
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { numberOf } from '../core/values.js';
import type { GraphFunction } from '../graph/to-function.js';
import { emit, staticValue } from '../kernel/builder.js';
import { toDense } from '../kernel/gradient.js';
import { isTrue } from '../ops/control/calls.js';
import type { Gradients } from './backprop.js';
import { assemble, Linearization, substitutesOf } from './linearization.js';
import { recorderOf, withRecordings } from './recording.js';
import { zeroGradient } from './sum.js';
import { knownOf, relaxed, typeOf } from './symbolic.js';
import { currentTrace } from './current-trace.js';
import { Trace, type Callee } from './trace.js';

/** `If` has its two branches in the order then, else. */
export interface Choice {
  readonly type: 'If' | 'Case';
  readonly selector: Tensor;
}

export const dtypesOf = (tensors: readonly Tensor[]): string => tensors.map(({ dtype }) => dtype).join(', ');

export const statelessPrefix = (functions: readonly GraphFunction[]): string =>
  functions.some(({ definitions }) => definitions[0].signature!.isStateful) ? '' : 'Stateless';

function addChoice({ type, selector }: Choice, branches: readonly Callee[], args: readonly Tensor[]): Tensor[] {
  const known = args.map(knownOf);
  const traces = branches.map((branch) => new Trace(known).run(branch));
  const dtypes = [...new Set(traces.map(({ results }) => dtypesOf(results)))];
  if (dtypes.length > 1) throw invalidArgument(`the branches give [${dtypes.join('] and [')}]`);
  const outputs = traces[0].results.map((_, i) => traces.map(({ results }) => typeOf(results[i])).reduce(relaxed));
  const functions = traces.map((trace) => trace.toFunction('branch'));
  const attrs = {
    ...(type === 'If' ? { then_branch: functions[0], else_branch: functions[1] } : { branches: functions }),
    Tout: outputs.map(({ dtype }) => dtype),
    output_shapes: outputs.map(({ shape }) => shape),
  };
  const rebuild: Callee = ([first, ...rest]) => choose({ type, selector: first }, branches, rest);
  return currentTrace()!.add(statelessPrefix(functions) + type, [selector, ...args], attrs, rebuild, outputs);
}

/** Stands in one branch for what only another saves. */
const filler = ({ dtype }: Tensor): Tensor =>
  dtype === 'variant' ? emit('OptionalNone', []) : Tensor.allocate(dtype, []);

/** `outputs` are the results, and then the intermediates of each branch. */
function pullBackChoice(
  choice: Choice,
  halves: readonly Linearization[],
  [args, outputs]: readonly (readonly Tensor[])[],
  gradients: Gradients,
  wanted: readonly boolean[],
): Gradients {
  const reached = gradients.flatMap((gradient, i) => (gradient ? [i] : []));
  const plans = halves.map((half) => {
    const own = layoutOf(half, halves);
    const mine = reached.filter((i) => own[i]);
    return {
      half,
      own,
      mine,
      backward: half.backward(
        mine.map((i) => own[i]!),
        wanted,
      ),
    };
  });
  const dtypes = args.map((_, i) => plans.map(({ backward }) => backward.gradients[i]).find(Boolean)?.dtype);
  const branches = plans.map(({ half, own, mine, backward }): Callee => (given) => {
    const values = substitutesOf(half.forward.parameters, given);
    own.forEach((tensor, i) => tensor && values.set(tensor, given[args.length + i]));
    const seeds = mine.map((i) => given[args.length + outputs.length + reached.indexOf(i)]);
    return assemble(backward, half.pullBack(backward, seeds, values)).flatMap((gradient, i) =>
      gradient ? [toDense(gradient)] : dtypes[i] ? [zeroGradient(given[i], dtypes[i])] : [],
    );
  });
  if (!dtypes.some(Boolean)) return [];
  const results = choose(choice, branches, [...args, ...outputs, ...reached.map((i) => toDense(gradients[i]!))]);
  return dtypes.map((dtype) => (dtype ? results.shift()! : null));
}

/** For each output of the whole choice, the tensor of this branch that it is. */
const layoutOf = (half: Linearization, halves: readonly Linearization[]): (Tensor | undefined)[] => [
  ...half.forward.results,
  ...halves.flatMap((other) => other.intermediates.map((tensor) => (other === half ? tensor : undefined))),
];

/** Calls the branch that the selector chooses, now if that is known, and otherwise when the graph runs. */
export function choose(choice: Choice, branches: readonly Callee[], args: readonly Tensor[]): Tensor[] {
  const value = staticValue(choice.selector);
  if (value) {
    const index = choice.type === 'If' ? Number(!isTrue(value)) : numberOf(value, 'branch_index');
    return (branches[index] ?? branches.at(-1))(args);
  }
  const recorder = recorderOf(args);
  if (!recorder) return addChoice(choice, branches, args);

  const known = args.map(knownOf);
  const halves = branches.map((branch) => new Linearization(branch, known, recorder.tracked));
  const count = halves[0].forward.results.length;
  const intermediates = halves.flatMap((half) => half.intermediates);
  const saving = halves.map((half): Callee => (given) => {
    const own = layoutOf(half, halves);
    const computed = half.compute(
      given,
      own.filter((tensor) => tensor !== undefined),
    );
    return own.map((tensor, i) => (tensor ? computed.shift()! : filler(intermediates[i - count])));
  });
  const outputs = withRecordings(recorder.others, () => choose(choice, saving, args));
  recorder.recording.add({
    inputs: args,
    outputs,
    rule: (gradients, wanted) => pullBackChoice(choice, halves, [args, outputs], gradients, wanted),
  });
  return outputs.slice(0, count);
}
