// Variables, tensor lists and assertions.
import type { DType } from '../../core/dtype.js';
import { isCompatible, isFullyDefined, mergeShapes, range, sameShape, type PartialShape } from '../../core/shape.js';
import { scalar, vector } from '../../core/values.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import { isTrue } from '../../ops/control/calls.js';
import { elementShapeOf } from '../../ops/state/tensor-list.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, indexed } from '../primitives/view.js';
import { fitsInLanes } from '../program/lanes.js';
import { anyDTypes, defineLowering, type LoweringContext } from './lowering.js';
import { Pending, PendingList, type Operand } from './operand.js';

const holdsLanes = ({ attrs }: BoundOp): boolean => fitsInLanes(attrs.dtype as DType);

defineLowering('ReadVariableOp', {
  accepts: anyDTypes,
  isFree: true,
  lower: ({ variables, known, attrs }, [handle]) => [variables.use(known(handle), attrs.dtype).current],
});

defineLowering('ResourceGather', {
  accepts: (op) => holdsLanes(op) && op.attrs.batch_dims === 0,
  lower: ({ variables, known, apply, attrs }, [handle, indices]) => [
    apply('GatherV2', [variables.use(known(handle), attrs.dtype).current, indices, scalar('int32', 0)]),
  ],
});

defineLowering(['AssignVariableOp', 'AssignAddVariableOp', 'AssignSubVariableOp'], {
  accepts: holdsLanes,
  isFree: true,
  lower({ op, variables, known, apply, attrs }, [handle, value]) {
    const use = variables.use(known(handle), attrs.dtype);
    if (!sameShape(use.current.shape, value.shape)) throw new Refusal("it changes the variable's shape");
    use.current =
      op.type === 'AssignVariableOp'
        ? value
        : apply(op.type === 'AssignAddVariableOp' ? 'AddV2' : 'Sub', [use.current, value]);
    return [];
  },
});

defineLowering('Assert', {
  accepts: anyDTypes,
  isFree: true,
  lower({ graph, view, known, check }, [condition]) {
    if (condition.shape.length) throw new Refusal('the condition is not a scalar');
    // A false mask makes the index -1, and the plain path then reports the failure.
    if (condition instanceof Pending)
      check(graph.gather(broadcastTo(graph.int(0), [1]), 0, graph.map('not', view(condition))));
    else if (!isTrue(known(condition))) throw new Refusal('the assertion fails');
    return [];
  },
});

/** A longer list belongs to a loop that is too long to unroll. */
const MAX_LIST_LENGTH = 4096;

/** Lists lose track of the bounds of int64 elements. */
const listOptions = {
  accepts: ({ attrs: { element_dtype: dtype = 'float32' } }: BoundOp) =>
    dtype !== 'int64' && fitsInLanes(dtype as DType),
  isFree: true,
};

function listOf(operand: Operand, dtype?: DType): PendingList {
  if (!(operand instanceof PendingList)) throw new Refusal('the list comes from outside');
  if (dtype && dtype !== operand.elementType) throw new Refusal('the list holds another dtype');
  return operand;
}

function checkedLength(length: number): number {
  if (!(length >= 0 && length <= MAX_LIST_LENGTH)) throw new Refusal(`the list has ${length} elements`);
  return length;
}

function positionIn({ items }: PendingList, index: Operand, { ints }: LoweringContext<unknown>): number {
  const [position] = ints(index);
  if (index.shape.length || position < 0 || position >= items.length) throw new Refusal('the index is out of range');
  return position;
}

const askedShape = ({ known }: LoweringContext<unknown>, list: PendingList, shape: Operand): PartialShape =>
  mergeShapes(list.elementShape, elementShapeOf(known(shape)));

export const rowsOf = (dtype: DType, of: View, bound?: number): Pending[] =>
  range(of.shape[0]).map((index) => new Pending(dtype, indexed(of, 0, index), bound, { of, index }));

defineLowering('TensorListReserve', {
  ...listOptions,
  lower({ attrs, known, ints }, [shape, length]) {
    if (length.shape.length) throw new Refusal('the length is not a scalar');
    const items = new Array<undefined>(checkedLength(ints(length)[0])).fill(undefined);
    return [new PendingList(attrs.element_dtype, elementShapeOf(known(shape)), items)];
  },
});

defineLowering('TensorListFromTensor', {
  ...listOptions,
  lower({ known, view }, [tensor, shape]) {
    checkedLength(tensor.shape[0]);
    return [new PendingList(tensor.dtype, elementShapeOf(known(shape)), rowsOf(tensor.dtype, view(tensor)))];
  },
});

defineLowering('TensorListLength', {
  ...listOptions,
  lower: (_, [list]) => [scalar('int32', listOf(list).items.length)],
});

defineLowering('TensorListElementShape', {
  ...listOptions,
  lower({ attrs }, [list]) {
    const { elementShape } = listOf(list);
    return [elementShape ? vector(attrs.shape_type, elementShape) : scalar(attrs.shape_type, -1)];
  },
});

defineLowering('TensorListGetItem', {
  ...listOptions,
  lower(context, [handle, index]) {
    const list = listOf(handle, context.attrs.element_dtype);
    const item = list.items[positionIn(list, index, context)];
    if (!item) throw new Refusal('the element is not set');
    return [item];
  },
});

defineLowering('TensorListSetItem', {
  ...listOptions,
  lower(context, [handle, index, item]) {
    const list = listOf(handle, item.dtype);
    if (!isCompatible(list.elementShape, item.shape)) throw new Refusal('the list holds another shape');
    return [
      new PendingList(list.elementType, list.elementShape, list.items.with(positionIn(list, index, context), item)),
    ];
  },
});

defineLowering('TensorListStack', {
  accepts: listOptions.accepts,
  lower(context, [handle, shape]) {
    const { attrs, graph, view } = context;
    const list = listOf(handle, attrs.element_dtype);
    if (attrs.num_elements !== -1 && attrs.num_elements !== list.items.length) throw new Refusal('the length differs');
    const itemShape = list.items.reduce(
      (merged, item) => mergeShapes(merged, item?.shape ?? null),
      askedShape(context, list, shape),
    );
    if (!isFullyDefined(itemShape) || !list.items.length) throw new Refusal('the list is empty');
    return [
      graph.stack(
        list.items.map((item) => (item ? view(item) : broadcastTo(graph.int(0), itemShape))),
        0,
      ),
    ];
  },
});
