// Ops that call the graph's functions.
import type { DType } from '../../core/dtype.js';
import { withRank, type PartialShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { numberOf, numbersOf, scalar, stringsOf } from '../../core/values.js';
import type { ShapeContext, ShapeOutput } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes, unchangedShapes, unknownShapes } from '../../kernel/shapes.js';

const CONDITION_DTYPES = new Set<DType>(['bool', 'float32', 'float64', 'int8', 'int16', 'int32', 'int64', 'uint8']);

/** A scalar is true unless it is zero or the empty string; any other tensor, unless it is empty. */
export function isTrue(tensor: Tensor): boolean {
  const { dtype, shape, size } = tensor;
  if (shape.length) return size > 0;
  if (dtype === 'string') return stringsOf(tensor)[0].length > 0;
  if (!CONDITION_DTYPES.has(dtype)) throw invalidArgument(`a ${dtype} scalar cannot be a condition`);
  return numbersOf(tensor)[0] !== 0;
}

/** The shapes that the `output_shapes` attr gives; undefined if it is empty. */
function declaredShapes({
  attrs: { output_shapes: shapes },
  outputTypes,
}: ShapeContext<{ output_shapes: readonly PartialShape[] }>): readonly ShapeOutput[] | undefined {
  if (shapes.length && shapes.length !== outputTypes.length)
    throw invalidArgument(`output_shapes has ${shapes.length} shapes for ${outputTypes.length} outputs`);
  return shapes.length ? shapes : undefined;
}

implementOp(['PartitionedCall', 'StatefulPartitionedCall'], {
  shape: unknownShapes,
  *routine({ attrs }, args) {
    return yield { callee: attrs.f, args };
  },
});

implementOp(['If', 'StatelessIf'], {
  shape: (context) => declaredShapes(context) ?? unknownShapes(context),
  *routine({ attrs }, [condition, ...args]) {
    return yield { callee: isTrue(condition) ? attrs.then_branch : attrs.else_branch, args };
  },
});

implementOp(['Case', 'StatelessCase'], {
  shape: (context) => declaredShapes(context) ?? unknownShapes(context),
  *routine({ attrs: { branches } }, [index, ...args]) {
    // The last branch is the default.
    return yield { callee: branches[numberOf(index, 'branch_index')] ?? branches.at(-1), args };
  },
});

implementOp(['While', 'StatelessWhile'], {
  shape: (context) => declaredShapes(context) ?? unchangedShapes(context),
  *routine({ attrs: { cond, body } }, args) {
    for (;;) {
      const answer = yield { callee: cond, args };
      if (answer.length !== 1) throw invalidArgument(`the condition must give one result, not ${answer.length}`);
      if (!isTrue(answer[0])) return args;
      args = yield { callee: body, args };
    }
  },
});

implementOp('For', {
  shape(context) {
    context.inputs.slice(0, 3).forEach(({ shape }) => withRank(shape, 0, 'each of start, limit and delta'));
    return unknownShapes(context);
  },
  *routine({ attrs }, inputs) {
    const [start, limit, delta] = ['start', 'limit', 'delta'].map((name, i) => numberOf(inputs[i], name));
    if (start !== limit && Math.sign(delta) !== Math.sign(limit - start))
      throw invalidArgument(`steps of ${delta} never lead from ${start} to ${limit}`);
    let values: readonly Tensor[] = inputs.slice(3);
    for (let i = start; delta > 0 ? i < limit : i > limit; i += delta)
      values = yield { callee: attrs.body, args: [scalar('int32', i), ...values] };
    return values;
  },
});

implementOp('ToBool', {
  shape: scalarShapes,
  kernel: (_, [input]) => [scalar('bool', Number(isTrue(input)))],
});

// Chooses the branch of a `Case` that was written for this kind of device, or else the one after them all.
implementOp('DeviceIndex', {
  shape: scalarShapes,
  kernel: ({ attrs: { device_names: names } }) => [
    scalar('int32', names.includes('CPU') ? names.indexOf('CPU') : names.length),
  ],
});
