// TensorFlow 1's variables, which travel along edges as references.
import { isFullyDefined, mergeShapes, withRank } from '../../core/shape.js';
import { invalidArgument, outOfRange } from '../../core/status.js';
import { numberOf, scalar } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes, unchangedShapes } from '../../kernel/shapes.js';
import { copyOf, VariableCell } from '../../kernel/variable-cell.js';
import { combineAll } from '../array/combine.js';
import { heldShape } from './variable-shapes.js';

for (const type of ['Variable', 'VariableV2'] as const) {
  implementOp(type, {
    // The first version wrote a scalar shape for an unknown one.
    shape: ({ attrs: { shape } }) => [type === 'Variable' && !shape?.length ? null : shape],
    kernel(context) {
      const { container, shared_name, dtype, shape } = context.attrs;
      const name = shared_name || context.op.nodeName;
      const handle = context.environment.resources.handle(container, name, 'reference variable');
      if (!handle.resource) {
        const created = (handle.resource = new VariableCell(name, dtype, shape));
        if (isFullyDefined(shape) && shape.includes(0)) created.assign(context.allocate(dtype, shape));
      }
      const cell = handle.resource as VariableCell;
      if (cell.dtype !== dtype) throw invalidArgument(`variable '${name}' is ${cell.dtype}, not ${dtype}`);
      return [cell];
    },
  });
}

implementOp('Assign', {
  takesUnsetVariables: true,
  shape: ({ inputs: [variable, value], attrs }) => [
    attrs.validate_shape
      ? mergeShapes(variable.shape, value.shape, 'the shapes of the variable and the value')
      : value.shape,
  ],
  kernel(context, [, value]) {
    const { validate_shape, use_locking } = context.attrs;
    return context.assignRef(0, value, { validateShape: validate_shape, useLocking: use_locking });
  },
});

implementOp(['AssignAdd', 'AssignSub'], {
  shape: ({ inputs: [variable, value] }) => [
    mergeShapes(variable.shape, value.shape, 'the shapes of the variable and the update'),
  ],
  kernel(context, [, value]) {
    context.updateVariable(0, value, (target) =>
      combineAll(context.op.type === 'AssignSub' ? 'sub' : 'add', target, value),
    );
    return context.forwardRef(0);
  },
});

implementOp('RefIdentity', { shape: unchangedShapes, kernel: (context) => context.forwardRef(0) });

implementOp('IsVariableInitialized', {
  shape: scalarShapes,
  kernel: (context) => [scalar('bool', Number(context.cell(0).isInitialized))],
});

implementOp(['CountUpTo', 'ResourceCountUpTo'], {
  shape: ({ inputs: [variable], attrs }) => [withRank(heldShape(variable, attrs.T), 0, 'the variable')],
  kernel(context) {
    const { limit, T } = context.attrs;
    const current = context.cell(0, T).peek();
    if (numberOf(current, 'the variable') >= limit) throw outOfRange(`reached the limit of ${limit}`);
    const before = copyOf(current);
    context.updateVariable(0, scalar(T, 1), (target, one) => combineAll('add', target, one));
    return [before];
  },
});

implementOp('TemporaryVariable', {
  shape: ({ attrs }) => [attrs.shape],
  kernel(context) {
    const { var_name, dtype } = context.attrs;
    return context.temporaryVariable(var_name || context.op.nodeName, { dtype, shape: context.shapeAttr('shape') });
  },
});

implementOp('DestroyTemporaryVariable', {
  shape: unchangedShapes,
  kernel(context) {
    if (!context.attrs.var_name) throw invalidArgument("attr 'var_name' is empty");
    return context.destroyTemporaryVariable(context.attrs.var_name, 0);
  },
});
