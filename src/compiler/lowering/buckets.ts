import { vector } from '../../core/values.js';
import { expanded } from '../primitives/view.js';
import { defineLowering } from './lowering.js';

/** Each element is compared with every boundary. Past this many, the plain kernel's binary search is as quick. */
const MAX_BOUNDARIES = 1024;

const areSorted = (boundaries: readonly number[]): boolean =>
  boundaries.every((boundary, i) => boundary >= (boundaries[i - 1] ?? -Infinity));

defineLowering('Bucketize', {
  accepts({ attrs }) {
    const boundaries = attrs.boundaries as number[];
    return (
      attrs.T === 'float32' && boundaries.length > 0 && boundaries.length <= MAX_BOUNDARIES && areSorted(boundaries)
    );
  },
  lower({ attrs: { boundaries }, graph, view }, [input]) {
    const rank = input.shape.length;
    const isBelow = graph.map('less', expanded(view(input), rank), graph.constant(vector('float32', boundaries)));
    // A mask is -1.
    const above = graph.reshape(graph.reduce('addInt', isBelow, [rank]), input.shape);
    return [graph.map('addInt', above, graph.int(boundaries.length))];
  },
});
