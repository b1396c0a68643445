// The functions that `tf.custom_gradient` left in a SavedModel.
import type { SavedGradient } from '../autodiff/replay.js';
import { unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { MetaGraphDef } from '../proto/generated/messages.js';
import { pack, structureOf } from './structure.js';

/** Undefined if the model was saved without the gradient of this name. `valueOf` gives a variable or a constant. */
export function savedGradientOf(
  { graphDef, objectGraphDef: objects }: MetaGraphDef,
  name: string,
  valueOf: (id: number) => Tensor | undefined,
): SavedGradient | undefined {
  const callee = graphDef?.library?.registeredGradients.find((def) => def.registeredOpType === name)?.gradientFunc;
  if (!callee || !objects || !Object.hasOwn(objects.concreteFunctions, callee)) return undefined;
  const { boundInputs, outputSignature } = objects.concreteFunctions[callee];
  return {
    callee,
    captures: boundInputs.map((id) => {
      const kind = objects.nodes[id]?.kind;
      if (kind?.case !== 'capturedTensor') return valueOf(id);
      return { body: kind.value.concreteFunction, tensor: kind.value.name };
    }),
    unflatten(results) {
      const gradients = [pack(structureOf(outputSignature), [...results])].flat();
      if (gradients.every((gradient) => gradient === null || gradient instanceof Tensor)) return gradients;
      throw unimplemented(`the saved gradient '${callee}' gives something other than tensors`);
    },
  };
}
