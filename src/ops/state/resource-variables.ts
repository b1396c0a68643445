import { mergeShapes } from '../../core/shape.js';
import { failedPrecondition, invalidArgument, notFound } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { scalar, vector } from '../../core/values.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { runOp } from '../../kernel/compose.js';
import type { KernelContext } from '../../kernel/context.js';
import type { ShapeFunction, ShapeInput, ShapeOutput } from '../../kernel/definition.js';
import { implementOp, type AttrsOf, type OpName } from '../../kernel/registry.js';
import { ANONYMOUS_NAME, AnonymousHandle, handleOf } from '../../kernel/resources.js';
import { inferOutputs, scalarShapes, shapeInputOf } from '../../kernel/shapes.js';
import { VariableCell } from '../../kernel/variable-cell.js';
import { accumulate } from './accumulate.js';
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
  kernel: (context) => [context.cell(0, failedPrecondition, context.attrs.dtype).snapshot()],
});

implementOp('AssignVariableOp', {
  shape({ inputs: [handle, value], attrs }) {
    mergeShapes(heldShape(handle, attrs.dtype), value.shape, 'the shapes of the variable and the value');
    return [];
  },
  kernel(context, [, value]) {
    if (context.handle(0).resource) context.cell(0, notFound, value.dtype);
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
    context.updateVariable(0, value, (target) => accumulate(target, value, context.op.type === 'AssignSubVariableOp'));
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
    context.cell(0, failedPrecondition).copyOnRead = false;
    return [];
  },
});

type Attributes = Readonly<Record<string, unknown>>;

function shapeOfOp(type: OpName, inputs: readonly ShapeInput[], attrs?: Attributes): ShapeOutput {
  const types = inputs.map((input) => input.dtype);
  return { ...inferOutputs(BoundOp.of(type, types, attrs), inputs)[0], handleData: inputs[0].handleData };
}

/** Runs a stateless gather on a variable's value, without sharing its buffer. */
function gatherFrom(context: KernelContext<AttrsOf<'ResourceGatherNd'>>, gather: (params: Tensor) => Tensor): Tensor[] {
  const cell = context.cell(0, notFound, context.attrs.dtype);
  cell.copyOnRead = true;
  const result = gather(cell.peek());
  if (result.storage === cell.peek().storage) cell.read();
  return [result];
}

const batchDimsOf = (batchDims: number, indicesRank: number): number =>
  batchDims < 0 ? batchDims + indicesRank : batchDims;

const resourceGatherShape: ShapeFunction<AttrsOf<'ResourceGather'>> = ({ inputs: [handle, indices], attrs }) => {
  const params = heldValue(handle, attrs.dtype);
  if (attrs.batch_dims < 0 && !indices.shape) return [null];
  const batch_dims = batchDimsOf(attrs.batch_dims, indices.shape?.length ?? 0);
  return [shapeOfOp('GatherV2', [params, indices, shapeInputOf(scalar('int32', batch_dims))], { batch_dims })];
};

implementOp('ResourceGather', {
  shape: resourceGatherShape,
  kernel(context, [, indices]) {
    const batch_dims = batchDimsOf(context.attrs.batch_dims, indices.shape.length);
    const axis = scalar('int32', batch_dims);
    return gatherFrom(context, (params) => runOp('GatherV2', [params, indices, axis], { batch_dims })[0]);
  },
});

implementOp('ResourceGatherNd', {
  shape: ({ inputs: [handle, indices], attrs }) => [shapeOfOp('GatherNd', [heldValue(handle, attrs.dtype), indices])],
  kernel: (context, [, indices]) => gatherFrom(context, (params) => runOp('GatherNd', [params, indices])[0]),
});
