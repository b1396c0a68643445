import { mergeDims, range, withRank, withRankAtLeast } from '../../core/shape.js';
import { vector } from '../../core/values.js';
import { runOp } from '../../kernel/compose.js';
import { implementGradient } from '../../kernel/registry.js';
import { implementShapeChecked } from '../../kernel/shape-checked.js';
import * as ops from '../algebra/index.js';

const channelAxis = (attrs: object, rank: number): number =>
  'data_format' in attrs && attrs.data_format === 'NCHW' ? 1 : rank - 1;

implementShapeChecked(['BiasAdd', 'BiasAddV1'], {
  shape({ attrs, inputs: [value, bias] }) {
    const shape = withRankAtLeast(value.shape, 2, 'the value');
    const [length] = withRank(bias.shape, 1, 'the bias');
    if (!shape) return [null];
    const axis = channelAxis(attrs, shape.length);
    return [shape.with(axis, mergeDims(shape[axis], length, 'the numbers of channels and of biases'))];
  },
  kernel({ attrs }, [value, bias], [shape]) {
    const axis = channelAxis(attrs, shape.length);
    return runOp('AddV2', [value, bias.reshaped(shape.slice(axis).fill(1, 1))]);
  },
});

implementShapeChecked('BiasAddGrad', {
  shape({ attrs, inputs: [gradient] }) {
    const shape = withRankAtLeast(gradient.shape, 2, 'out_backprop');
    return [[shape ? shape[channelAxis(attrs, shape.length)] : -1]];
  },
  kernel({ attrs }, [gradient]) {
    const rank = gradient.shape.length;
    return runOp('Sum', [gradient, vector('int32', range(rank).toSpliced(channelAxis(attrs, rank), 1))]);
  },
});

implementGradient(['BiasAdd', 'BiasAddV1'], (call, [dy]) =>
  ops.ifWanted(
    call,
    () => dy,
    () => ops.related('BiasAddGrad', [dy], call.attrs)[0],
  ),
);

implementGradient('BiasAddGrad', ({ inputs: [dy], attrs }, [dz]) => [
  ops.broadcastLike(attrs.data_format === 'NCHW' ? ops.withRank(dz, ops.minus(ops.rank(dy), 1)) : dz, dy),
]);
