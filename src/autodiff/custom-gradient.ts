// Gradients that a model's author wrote, and that take the place of the ones that its ops would give.
import type { Tensor } from '../core/tensor.js';
import { zerosLike } from '../kernel/builder.js';
import { toDense } from '../kernel/gradient.js';
import type { Gradients } from './backprop.js';
import { activeRecordings } from './recording.js';
import { currentTrace } from './current-trace.js';
import { type Callee } from './trace.js';

/** The gradient of each input, from that of each result. `context` is what else it reads. */
export type CustomGradient = (gradients: readonly Tensor[], context: readonly Tensor[]) => Gradients;

/** Gives `results` again, such that their gradients reach `inputs` by way of `gradient` and no other. */
export function withGradient(
  results: readonly Tensor[],
  inputs: readonly Tensor[],
  context: readonly Tensor[],
  gradient: CustomGradient,
): Tensor[] {
  const rebuild: Callee = (given) => {
    const rest = [...given];
    return withGradient(rest.splice(0, results.length), rest.splice(0, inputs.length), rest, gradient);
  };
  const outputs =
    currentTrace()?.addAliases(results, [...inputs, ...context], rebuild) ?? results.map((result) => result.alias());
  const rule = (given: Gradients): Gradients =>
    gradient(
      given.map((found, i) => (found ? toDense(found) : zerosLike(outputs[i]))),
      context,
    );
  for (const recording of activeRecordings()) recording.add({ inputs, outputs, rule });
  return [...outputs];
}
