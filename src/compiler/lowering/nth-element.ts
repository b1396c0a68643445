import { sliced } from '../primitives/view.js';
import { defineLowering, withT } from './lowering.js';
import { columnsOfGreatest, orderedKeys } from './ranking.js';

defineLowering('NthElement', {
  accepts: withT('float32'),
  sizingInputs: [1],
  lower({ attrs, graph, view, ints, outputShape }, [input, nth]) {
    const [[n], axis] = [ints(nth), input.shape.length - 1];
    const [greater, lesser] = attrs.reverse ? [n, input.shape[axis] - 1 - n] : [input.shape[axis] - 1 - n, n];
    const keys = orderedKeys(graph, view(input));
    // It is looked for from the nearer end.
    const columns =
      greater <= lesser
        ? columnsOfGreatest(graph, keys, greater + 1)
        : columnsOfGreatest(graph, graph.map('subtractInt', graph.int(0), keys), lesser + 1);
    const last = sliced(columns, axis, Math.min(greater, lesser), 1);
    return [graph.reshape(graph.gather(view(input), axis, last, axis), outputShape())];
  },
});
