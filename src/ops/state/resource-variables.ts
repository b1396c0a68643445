import type { DType } from '../../core/dtype.js';
import { mergeShapes, type PartialShape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { scalar, vector } from '../../core/values.js';
import { variableShape, variableZeros } from '../../kernel/builder.js';
import type { KernelContext } from '../../kernel/context.js';
import { passGradients } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { ANONYMOUS_NAME, AnonymousHandle, handleOf } from '../../kernel/resources.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { VariableCell } from '../../kernel/variable-cell.js';
import * as ops from '../algebra/index.js';
import { gather, gatherNd, gatherNdShape, gatherShape, slicesOf, ungather, ungatherNd } from '../array/gather.js';
import { holding } from '../array/operands.js';
import { combineAll } from '../array/combine.js';
import { heldShape, heldValue } from './variable-shapes.js';

implementOp('VarHandleOp', {
  shape: ({ attrs: { dtype, shape } }) => [{ shape: [], handleData: [{ dtype, shape }] }],
  kernel(context) {
    const { container, shared_name, debug_name, dtype, shape } = context.attrs;
    if (shared_name === ANONYMOUS_NAME) {
      return [new AnonymousHandle('variable', [{ dtype, shape }], debug_name).toTensor()];
    }
    const { resources } = context.environment;
    const last = context.state((): { outputs?: Tensor[] } => ({}));
    if (!last.outputs || handleOf(last.outputs[0]).store !== resources) {
      last.outputs = [resources.handle(container, shared_name, 'variable', [{ dtype, shape }]).toTensor()];
    }
    return last.outputs;
  },
});

implementOp('ReadVariableOp', {
  shape: ({ inputs: [handle], attrs }) => [heldValue(handle, attrs.dtype)],
  kernel: (context) => [context.cell(0, context.attrs.dtype, failedPrecondition).snapshot()],
});

implementOp('AssignVariableOp', {
  shape({ inputs: [handle, value], attrs }) {
    mergeShapes(heldShape(handle, attrs.dtype), value.shape, 'the shapes of the variable and the value');
    return [];
  },
  kernel(context, [, value]) {
    if (context.handle(0).resource) context.cell(0, value.dtype);
    context.assignVariable(0, value, { validateShape: context.attrs.validate_shape });
    return [];
  },
});

implementOp(['AssignAddVariableOp', 'AssignSubVariableOp'], {
  shape({ inputs: [handle, value], attrs }) {
    mergeShapes(heldShape(handle, attrs.dtype), value.shape, 'the shapes of the variable and the update');
    return [];
  },
  kernel(context, [, value]) {
    context.updateVariable(0, value, (target) =>
      combineAll(context.op.type === 'AssignSubVariableOp' ? 'sub' : 'add', target, value),
    );
    return [];
  },
});

implementOp('VarIsInitializedOp', {
  shape: scalarShapes,
  kernel(context) {
    const { resource } = context.handle(0);
    return [scalar('bool', Number(resource instanceof VariableCell && resource.isInitialized))];
  },
});

implementOp('VariableShape', {
  shape: ({ inputs: [handle] }) => [[heldShape(handle)?.length ?? -1]],
  kernel(context) {
    const { shape } = context.cell(0).peek();
    const dtype = context.attrs.out_type;
    if (dtype === 'int32' && shape.some((size) => size >= 2 ** 31)) {
      throw invalidArgument(`shape [${shape.join(', ')}] does not fit in int32`);
    }
    return [vector(dtype, shape)];
  },
});

implementOp('DestroyResourceOp', {
  shape: () => [],
  kernel(context) {
    const handle = context.handle(0);
    const resource = context.attrs.ignore_lookup_error ? handle.resource : handle.require(handle.kind);
    if (resource instanceof VariableCell) resource.release();
    handle.resource = undefined;
    return [];
  },
});

implementOp('DisableCopyOnRead', {
  shape: () => [],
  kernel(context) {
    context.cell(0, undefined, failedPrecondition).copyOnRead = false;
    return [];
  },
});

/** The value of a variable for a gather, which copies what it takes. */
function sparseValue(context: KernelContext<{ readonly dtype: DType }>): Tensor {
  const cell = context.cell(0, context.attrs.dtype);
  cell.copyOnRead = true;
  return cell.borrow();
}

const gatherAxis = (batchDims: number, indices: PartialShape): number =>
  batchDims < 0 ? batchDims + (indices?.length ?? 0) : batchDims;

implementOp('ResourceGather', {
  shape({ inputs: [handle, indices], attrs: { dtype, batch_dims } }) {
    const params = heldValue(handle, dtype);
    return [
      holding(gatherShape(params.shape, indices.shape, gatherAxis(batch_dims, indices.shape), batch_dims), params),
    ];
  },
  kernel(context, [, indices]) {
    const { batch_dims } = context.attrs;
    return [gather(sparseValue(context), indices, gatherAxis(batch_dims, indices.shape), batch_dims)];
  },
});

implementOp('ResourceGatherNd', {
  shape: ({ inputs: [handle, indices], attrs }) => [gatherNdShape(heldShape(handle, attrs.dtype), indices.shape)],
  kernel: (context, [, indices]) => [gatherNd(sparseValue(context), indices)],
});

// The gradient of a handle is that of the variable's value.
implementGradient('ReadVariableOp', passGradients);

implementGradient('ResourceGather', ({ inputs: [handle, indices], attrs }, [dy]) => {
  const axis = ops.axisOf(indices, attrs.batch_dims);
  if (axis === 0) return [slicesOf(dy, variableShape(handle), indices)];
  return [ungather(dy, variableZeros(handle, dy.dtype), indices, axis, axis)];
});

implementGradient('ResourceGatherNd', ({ inputs: [handle, indices] }, [dy]) =>
  ungatherNd(dy, variableZeros(handle, dy.dtype), indices, { bad_indices_policy: '' }),
);
