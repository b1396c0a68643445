// Data-parallel training: what a step on one rank must share with the same step on the others.
import { currentTrace } from '../autodiff/current-trace.js';
import type { Trace } from '../autodiff/trace.js';
import { invalidArgument } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { fromNumbers } from '../core/values.js';
import type { Group } from '../distribute/mpi/group.js';
import { zeros } from '../eager/create.js';
import { ops } from '../eager/ops.js';
import type { Variable } from '../eager/variable.js';
import { staticShape } from '../kernel/builder.js';
import { toDense, type Gradient } from '../kernel/gradient.js';

/** Not `instanceof`, which would load the group's code with every program that trains. */
export function checkGroup(caller: string, group: Group | undefined): Group | undefined {
  if (group === undefined || typeof group?.agree === 'function') return group;
  throw invalidArgument(`${caller}: group must be what 'await joinMpi()' gives`);
}

let active: Replica | undefined;

/** The step whose loss is being computed, if it is one of several ranks'. Layers and losses tell it what they do. */
export const currentReplica = (): Replica | undefined => (active?.trace === currentTrace() ? active : undefined);

/** One step of an optimizer on one rank of several. */
export class Replica {
  readonly trace: Trace | undefined = currentTrace();
  /** The moving statistics that the step has updated from its own examples. */
  readonly statistics = new Set<Variable>();
  /** The values of which each loss took the mean. */
  readonly terms: Tensor[] = [];
  /** This rank's loss, and after `average` that of the whole batch. */
  loss: Tensor | undefined;

  constructor(readonly group: Group) {}

  static observe<T>(replica: Replica | undefined, action: () => T): T {
    const outer = active;
    active = replica;
    try {
      return action();
    } finally {
      active = outer;
    }
  }

  /** Averages the gradients, the statistics and the loss over the ranks, in one exchange. */
  average(variables: readonly Variable[], gradients: readonly (Gradient | null)[]): (Tensor | null)[] {
    const [tensors, names]: [Tensor[], string[]] = [[], []];
    const send = (name: string, tensor: Tensor): number => {
      names.push(name);
      return tensors.push(tensor) - 1;
    };
    // Eager ranks may take different branches, so they send zeros for a missing gradient, and say which they have.
    const isEager = !this.trace;
    const places = gradients.map((gradient, i) => {
      const { dtype, shape } = variables[i];
      return gradient || isEager ? send(`gradient ${i}`, gradient ? toDense(gradient) : zeros(shape, { dtype })) : -1;
    });
    const flags = gradients.map((gradient) => (gradient ? 1 : 0));
    const flagged = isEager ? send('eager flags', fromNumbers('float32', [flags.length], flags)) : -1;
    const statistics = [...this.statistics].map((variable) => [variable, send('statistics', variable.read())] as const);
    const loss = this.loss && staticShape(this.loss)?.length === 0 ? send('a loss', this.loss) : -1;

    const means = this.group.average(tensors, names, this.terms.length === 1 ? ops.size(this.terms[0]) : undefined);
    for (const [variable, place] of statistics) variable.assign(means[place]);
    this.loss = means[loss] ?? this.loss;
    const isPresent = means[flagged]?.elements ?? flags;
    return places.map((place, i) => (isPresent[i] ? means[place] : null));
  }
}
