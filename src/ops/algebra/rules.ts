// The forms that many gradients share.
import type { Tensor } from '../../core/tensor.js';
import { emitAll } from '../../kernel/builder.js';
import type { Gradient, GradientCall, GradientFunction } from '../../kernel/gradient.js';
import { findOpDef, implementGradient, type OpName } from '../../kernel/registry.js';
import { conj } from './arithmetic.js';
import { unbroadcast } from './shapes.js';

/** Computes only the gradients that are wanted. */
export const ifWanted = (
  { wanted }: GradientCall<unknown>,
  ...gradients: ((() => Gradient) | null)[]
): (Gradient | null)[] => wanted.map((isWanted, i) => (isWanted && gradients[i] ? gradients[i]() : null));

/** The gradient of one input of an element-wise op, from that of the output, then the inputs, then the output. */
export type Derivative = (gradient: Tensor, ...operands: Tensor[]) => Tensor;
type Derivatives = Derivative | readonly (Derivative | null)[];

/** The gradient of an op that broadcasts its inputs together. The derivatives see operands through `view`. */
function elementwise(derivatives: Derivatives, view: (operand: Tensor) => Tensor): GradientFunction<unknown> {
  const byInput = [derivatives].flat();
  return ({ inputs, outputs, wanted }, [gradient]) => {
    const operands = [...inputs, outputs[0]].map(view);
    return byInput.map((derivative, i) => {
      if (!derivative || !wanted[i]) return null;
      const result = derivative(gradient, ...operands);
      return inputs.length > 1 ? unbroadcast(result, inputs[i], inputs.toSpliced(i, 1)) : result;
    });
  };
}

/** Gives element-wise ops their gradients. */
export function implementDerivatives(
  table: Partial<Record<OpName, Derivatives>>,
  view = (operand: Tensor): Tensor => operand,
): void {
  for (const [op, derivatives] of Object.entries(table))
    implementGradient(op as OpName, elementwise(derivatives, view));
}

/** For analytic functions. Their complex gradient is the real formula at the conjugate, so that is all these see. */
export const implementAnalyticDerivatives = (table: Partial<Record<OpName, Derivatives>>): void =>
  implementDerivatives(table, conj);

/** Emits an op with those settings of a related op that it has too. Dtypes follow from its own inputs. */
export function related(op: OpName, inputs: readonly (Tensor | number)[], attrs: object): Tensor[] {
  const given = attrs as Readonly<Record<string, unknown>>;
  const shared = findOpDef(op)!.attrs.filter(({ name, type }) => type !== 'type' && name in given);
  return emitAll(op, inputs, Object.fromEntries(shared.map(({ name }) => [name, given[name]])));
}
