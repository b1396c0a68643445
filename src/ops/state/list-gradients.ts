// The gradient of a list is a list of the same length. An element that is not set stands for zeros.
import type { DType } from '../../core/dtype.js';
import { scalar } from '../../core/values.js';
import type { Tensor } from '../../core/tensor.js';
import { emit, emitAll } from '../../kernel/builder.js';
import { implementGradient } from '../../kernel/registry.js';
import * as ops from '../algebra/index.js';

const anyShape = (): Tensor => scalar('int32', -1);
const lengthOf = (list: Tensor): Tensor => emit('TensorListLength', [list]);
const resizedLike = (gradient: Tensor, list: Tensor): Tensor => emit('TensorListResize', [gradient, lengthOf(list)]);

const zerosFor = (list: Tensor, element_dtype: DType): Tensor =>
  emit('TensorListReserve', [anyShape(), lengthOf(list)], { element_dtype });

/** The elements at `indices`, stacked like `rows`. */
const gathered = (gradient: Tensor, indices: Tensor, rows: Tensor): Tensor =>
  emit('TensorListGather', [gradient, indices, ops.dims(rows, 1)], { element_dtype: rows.dtype });

/** Zeros for each row that a later row with the same index overwrote. */
function survivors(gradient: Tensor, indices: Tensor, length: Tensor): Tensor {
  const positions = ops.rowNumbers(indices);
  const last = emit('GatherV2', [emit('UnsortedSegmentMax', [positions, indices, length]), indices, 0]);
  return emit('Select', [ops.equal(last, positions), gradient, ops.zerosLike(gradient)]);
}

const scatteredRows = (gradient: Tensor, indices: Tensor, rows: Tensor): Tensor =>
  survivors(gathered(gradient, indices, rows), indices, lengthOf(gradient));

implementGradient('TensorListFromTensor', ({ inputs: [rows] }, [gradient]) => [
  ops.reshapeLike(emit('TensorListStack', [gradient, ops.dims(rows, 1)], { element_dtype: rows.dtype }), rows),
]);

implementGradient('TensorListStack', (_, [dy]) => [emit('TensorListFromTensor', [dy, anyShape()])]);

implementGradient('TensorListGetItem', ({ inputs: [list, index] }, [dy]) => [
  emit('TensorListSetItem', [zerosFor(list, dy.dtype), index, dy]),
]);

implementGradient('TensorListSetItem', (call, [gradient]) => {
  const [list, index, item] = call.inputs;
  const cleared = (): Tensor => emit('TensorListSetItem', [gradient, index, ops.zerosLike(item)]);
  return ops.ifWanted(
    call,
    () => (call.attrs.resize_if_index_out_of_bounds ? resizedLike(cleared(), list) : cleared()),
    null,
    () => emit('TensorListGetItem', [gradient, index, ops.dims(item)], { element_dtype: item.dtype }),
  );
});

implementGradient('TensorListPushBack', ({ inputs: [, item] }, [gradient]) =>
  emitAll('TensorListPopBack', [gradient, ops.dims(item)], { element_dtype: item.dtype }),
);

implementGradient('TensorListPopBack', (_, [rest, dy]) => [emit('TensorListPushBack', [rest, dy])]);

implementGradient('TensorListResize', ({ inputs: [list] }, [gradient]) => [resizedLike(gradient, list)]);

implementGradient('TensorListGather', ({ inputs: [list, indices] }, [dy]) => {
  const [distinct, positions] = emitAll('Unique', [indices]);
  const sums = ops.sumIntoRows(dy, positions, distinct);
  return [emit('TensorListScatterIntoExistingList', [zerosFor(list, dy.dtype), sums, distinct])];
});

implementGradient(['TensorListScatter', 'TensorListScatterV2'], ({ inputs: [rows, indices] }, [gradient]) => [
  scatteredRows(gradient, indices, rows),
]);

implementGradient('TensorListScatterIntoExistingList', (call, [gradient]) => {
  const [list, rows, indices] = call.inputs;
  return ops.ifWanted(
    call,
    () => resizedLike(emit('TensorListScatterIntoExistingList', [gradient, ops.zerosLike(rows), indices]), list),
    () => scatteredRows(gradient, indices, rows),
  );
});

implementGradient(['TensorListConcat', 'TensorListConcatV2'], ({ outputs: [, lengths] }, [dy]) => [
  emit('TensorListSplit', [dy, anyShape(), lengths]),
]);

implementGradient('TensorListSplit', ({ inputs: [rows, , lengths] }, [gradient]) => [
  emit('TensorListConcatV2', [gradient, ops.ints(-1, ops.dims(rows, 1)), lengths], { element_dtype: rows.dtype }),
]);
