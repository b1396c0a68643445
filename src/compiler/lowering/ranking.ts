// The greatest elements of each row, in order. All is done by comparing many at once, so nothing depends on the data.
import type { PrimitiveGraph } from '../primitives/graph.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { broadcastTo, expanded, indexed, splitAxis } from '../primitives/view.js';
import { defineLowering } from './lowering.js';
import { Pending } from './operand.js';

/** The work grows with the square of this count. */
const MAX_GREATEST = 512;
/** Up to this many, each is compared with every other. */
const FEW_CANDIDATES = 16;
/** A row is padded so that it can be halved evenly down to at least this many, which bounds the padding. */
const LEAST_GROUPS = 4;
const GREATEST_INT = 2 ** 31 - 1;

/** Integers in the order of the floats. The two zeros are equal, and NaN is the greatest. */
export function orderedKeys(g: PrimitiveGraph, x: View): View {
  const size = g.map('abs', x);
  const signed = g.map('select', g.map('lessInt', x, g.int(0)), g.map('subtractInt', g.int(0), size), x);
  return g.map('select', g.map('lessInt', g.float(Infinity), size), g.int(GREATEST_INT), signed);
}

/** A key's place is the number of those that beat it. A mask is -1, so the places here are negated. */
function byCounting(g: PrimitiveGraph, keys: View, ids: View, count: number): View {
  const [own, rival] = [2, 1].map((axis) => ({ key: expanded(keys, axis), id: expanded(ids, axis) }));
  const isBeaten = g.map('lessInt', g.map('addInt', own.key, g.map('lessInt', rival.id, own.id)), rival.key);
  const places = g.reshape(g.reduce('addInt', isBeaten, [2]), [keys.shape[0], 1, keys.shape[1]]);
  const isThere = g.map('equalInt', places, expanded(g.sequence(count, -1), 1));
  return g.reshape(g.reduce('addInt', g.map('and', isThere, g.sequence(keys.shape[1])), [2]), [keys.shape[0], count]);
}

/**
 * The columns of the `count` greatest keys in each row. Of equal keys, the one with the lesser id wins. A long row is
 * dealt into groups, and its winners are all in the `count` groups whose leaders are greatest. Its length can be halved
 * `halvings` times, and still be `count` or more.
 */
function greatestOf(g: PrimitiveGraph, keys: View, ids: View, count: number, halvings: number): View {
  const [rows, width] = keys.shape;
  if (halvings < 2 || width <= FEW_CANDIDATES) return byCounting(g, keys, ids, count);
  const inner = Math.ceil(halvings / 2);
  const [members, groups] = [2 ** inner, width / 2 ** inner];
  const [dealtKeys, dealtIds] = [keys, ids].map((x) => splitAxis(x, 1, members, groups));
  const leaders = g.reduce('maximumInt', dealtKeys, [1]);
  const leading = g.map('select', g.map('equalInt', dealtKeys, leaders), dealtIds, g.int(GREATEST_INT));
  const [leaderKeys, leaderIds] = [leaders, g.reduce('minimumInt', leading, [1])].map((x) => indexed(x, 1, 0));
  const chosen = expanded(greatestOf(g, leaderKeys, leaderIds, count, halvings - inner), 1);
  const columns = g.reshape(g.map('addInt', chosen, expanded(g.sequence(members, groups), 1)), [rows, members * count]);
  const [chosenKeys, chosenIds] = [keys, ids].map((x) => g.gather(x, 1, columns, 1));
  return g.gather(columns, 1, greatestOf(g, chosenKeys, chosenIds, count, inner), 1);
}

defineLowering('TopKV2', {
  accepts: ({ attrs }) => attrs.T === 'float32' && attrs.index_type !== 'int16',
  lower({ attrs, graph, view, outputShape }, [input]) {
    const [shape, axis] = [outputShape(), input.shape.length - 1];
    const [width, count] = [input.shape[axis], shape[axis]];
    if (count > MAX_GREATEST) throw new Refusal(`it takes more than ${MAX_GREATEST} elements`);
    const halvings = Math.max(0, Math.floor(Math.log2(width / Math.max(count, LEAST_GROUPS))));
    const length = Math.ceil(width / 2 ** halvings) * 2 ** halvings;
    const rows = graph.reshape(orderedKeys(graph, view(input)), [input.size / width, width]);
    const keys = graph.pad(rows, [0, 0], [0, length - width], graph.int(-GREATEST_INT));
    const columns = broadcastTo(graph.sequence(length), keys.shape);
    const indices = graph.reshape(greatestOf(graph, keys, columns, count, halvings), shape);
    return [graph.gather(view(input), axis, indices, axis), new Pending(attrs.index_type, indices, width)];
  },
});
