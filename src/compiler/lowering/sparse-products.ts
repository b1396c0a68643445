import { expanded, indexed, permuted } from '../primitives/view.js';
import { refuseLargeCopy } from './gathers.js';
import { defineLowering, withT } from './lowering.js';

defineLowering('SparseTensorDenseMatMul', {
  accepts: withT('float32'),
  needsHost: true,
  lower({ attrs, graph, view, outputShape, check }, [indices, values, , b]) {
    const [rows, inners] = (attrs.adjoint_a ? [1, 0] : [0, 1]).map((axis) => indexed(view(indices), 1, axis));
    const [height, width] = outputShape();
    const table = attrs.adjoint_b ? permuted(view(b), [1, 0]) : view(b);
    refuseLargeCopy(graph, table, [values.size, width]);
    const terms = graph.map('multiply', graph.gather(table, 0, inners), expanded(view(values), 1));
    const sums = graph.scatter('add', terms, rows, height);
    check(sums);
    return [sums];
  },
});
