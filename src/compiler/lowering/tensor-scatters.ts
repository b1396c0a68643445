// A tensor with some of its slices changed.
import type { Combiner } from '../../codegen/kernels/lane-ops.js';
import { sameShape, sizeOf } from '../../core/shape.js';
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { expanded, indexed } from '../primitives/view.js';
import { refuseLargeCopy, reportsBadIndices, rowsAt } from './gathers.js';
import { defineLowering, withT } from './lowering.js';

/** Reduces each row of `terms` into the row of the table that its update is for. */
type Scatter = (combiner: Combiner, terms: View) => View;
/** The table and the updates are matrices. */
type Change = (g: PrimitiveGraph, table: View, updates: View, scatter: Scatter) => View;

/** Taking a sum of nothing away leaves a negative zero as it is. */
const subtract: Change = (g, table, updates, scatter) => g.map('subtract', table, scatter('add', updates));

/** An update that is NaN is passed over. */
const greatest: Change = (g, table, updates, scatter) =>
  g.map('maximumOrFirst', table, scatter('maximumOrFirst', updates));

const CHANGES = {
  TensorScatterSub: subtract,
  TensorScatterAdd: (g, table, updates, scatter) => subtract(g, table, g.map('negate', updates), scatter),
  TensorScatterMax: greatest,
  TensorScatterMin: (g, table, updates, scatter) =>
    g.map('negate', greatest(g, g.map('negate', table), g.map('negate', updates), scatter)),
  // The last update of a row wins.
  TensorScatterUpdate(g, table, updates, scatter) {
    const last = scatter('maximumInt', g.sequence(updates.shape[0]));
    const taken = g.gather(updates, 0, g.map('maximumInt', last, g.int(0)));
    return g.map('select', expanded(g.map('lessInt', last, g.int(0)), 1), table, taken);
  },
} satisfies Record<string, Change>;

for (const [name, change] of Object.entries(CHANGES)) {
  defineLowering(name as keyof typeof CHANGES, {
    accepts: (op) => withT('float32')(op) && reportsBadIndices(op),
    needsHost: true,
    lower({ graph, view, check }, [tensor, indices, updates]) {
      if (indices.shape.length < 2) throw new Refusal('its indices are a vector');
      refuseLargeCopy(graph, view(tensor), updates.shape);
      const depth = indices.shape.at(-1)!;
      const [count, sizes, width] = [indices.size / depth, tensor.shape.slice(0, depth), sizeOf(tensor.shape, depth)];
      const rows = graph.reshape(rowsAt(graph, view(indices), sizes), [count]);
      const scatter: Scatter = (combiner, terms) => {
        const totals = graph.scatter(combiner, terms, rows, sizeOf(sizes));
        check(totals);
        return totals;
      };
      const table = graph.reshape(view(tensor), [sizeOf(sizes), width]);
      return [graph.reshape(change(graph, table, graph.reshape(view(updates), [count, width]), scatter), tensor.shape)];
    },
  });
}

defineLowering('XlaDynamicUpdateSlice', {
  lower({ graph: g, view }, [input, update, indices]) {
    const { shape } = input;
    const fits = update.shape.length === shape.length && update.shape.every((size, axis) => size <= shape[axis]);
    if (!fits || !sameShape(indices.shape, [shape.length])) throw new Refusal('the update does not fit');
    const clamped = (x: View, most: number): View => g.map('minimumInt', g.map('maximumInt', x, g.int(0)), g.int(most));
    let [values, isInside] = [view(update), g.int(-1)];
    update.shape.forEach((size, axis) => {
      if (size === shape[axis]) return;
      const start = clamped(indexed(view(indices), 0, axis), shape[axis] - size);
      const offsets = g.map('subtractInt', g.sequence(shape[axis]), start);
      const nearest = clamped(offsets, size - 1);
      if (size > 1) values = g.gather(values, axis, nearest);
      const alongAxis = shape.map((length, other) => (other === axis ? length : 1));
      isInside = g.map('and', isInside, g.reshape(g.map('equalInt', offsets, nearest), alongAxis));
    });
    return [g.map('select', isInside, values, view(input))];
  },
});
