// The element is found a bit at a time: its key is the greatest number that no more than so many keys are less than.
import { defineLowering, withT } from './lowering.js';
import { orderedKeys } from './ranking.js';

const SIGN_BIT = 1 << 31;

defineLowering('NthElement', {
  accepts: withT('float32'),
  sizingInputs: [1],
  lower({ attrs, graph: g, view, ints, outputShape }, [input, nth]) {
    const [[n], axis] = [ints(nth), input.shape.length - 1];
    const lesser = attrs.reverse ? input.shape[axis] - 1 - n : n;
    const keys = orderedKeys(g, view(input));
    let found = g.int(SIGN_BIT);
    for (let bit = 31; bit >= 0; bit--) {
      const tried = g.map('addInt', found, g.int(1 << bit));
      // A mask is -1, so the count is negated.
      const count = g.reduce('addInt', g.map('lessInt', keys, tried), [axis]);
      found = g.map('select', g.map('lessInt', count, g.int(-lesser)), found, tried);
    }
    const negative = g.map('subtractInt', g.int(SIGN_BIT), found);
    return [g.reshape(g.map('select', g.map('lessInt', found, g.int(0)), negative, found), outputShape())];
  },
});
