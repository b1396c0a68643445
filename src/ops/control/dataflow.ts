// TensorFlow 1's control flow. The ops that have no kernel here get their meaning from the executor.
import { relaxShapes, withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { numberOf, requireScalar } from '../../core/values.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes, type InferredShape } from '../../kernel/shapes.js';

/** What holds for whichever of `inputs` is chosen. */
function eitherOf(inputs: readonly ShapeInput[]): InferredShape {
  return { shape: inputs.map((input) => input.shape).reduce(relaxShapes), handleData: null };
}

implementOp(['NoOp', 'ControlTrigger'], { shape: () => [], kernel: () => [] });

implementOp(['Switch', 'RefSwitch', '_SwitchN'], {
  shape({ inputs: [{ shape, handleData }, predicate], outputTypes }) {
    withRank(predicate.shape, 0, 'the predicate');
    return outputTypes.map(() => ({ shape, handleData }));
  },
});

implementOp(['Merge', 'RefMerge'], { shape: ({ inputs }) => [eitherOf(inputs), []] });

// A loop variable may change its shape from one iteration to the next.
implementOp('Enter', {
  shape: ({ inputs: [{ shape, handleData }], attrs }) => [{ shape: attrs.is_constant ? shape : null, handleData }],
});

implementOp(['RefEnter', 'Exit', 'RefExit', 'NextIteration', 'RefNextIteration'], { shape: unchangedShapes });

implementOp('LoopCond', {
  shape: ({ inputs: [input] }) => [withRank(input.shape, 0, 'the condition')],
  kernel: (_, [input]) => [requireScalar(input, 'the condition')],
});

implementOp('RefSelect', {
  shape({ inputs: [index, ...choices] }) {
    withRank(index.shape, 0, 'index');
    return [eitherOf(choices)];
  },
  kernel({ values, attrs: { N } }, [index]) {
    const chosen = numberOf(index, 'index');
    if (chosen < 0 || chosen >= N) throw invalidArgument(`index ${chosen} is not in [0, ${N})`);
    return [values[1 + chosen]];
  },
});
