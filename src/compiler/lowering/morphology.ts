import { lowestOf } from '../../ops/nn/operands.js';
import { dilationGeometry } from '../../ops/nn/window.js';
import { permuted } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { windowsOf } from './windows.js';

defineLowering('Dilation2D', {
  accepts: withT('float32'),
  lower({ attrs, graph, view, outputShape }, [input, filter]) {
    const windows = windowsOf(graph, view(input), dilationGeometry(attrs, input.shape, filter.shape).axes, NaN);
    // As in the plain kernel, NaN is passed over, and no result is less than the lowest finite value.
    const greatest = graph.reduce(
      'maximumOrFirst',
      graph.map('add', windows, permuted(view(filter), [2, 0, 1])),
      [4, 5],
    );
    return [graph.map('maximumOrFirst', graph.float(lowestOf(attrs.T)), graph.reshape(greatest, outputShape()))];
  },
});
