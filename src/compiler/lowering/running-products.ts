import { range } from '../../core/shape.js';
import { defineLowering, withT } from './lowering.js';
import { scanned } from './scans.js';

defineLowering('Cumprod', {
  accepts: withT('float32'),
  needsHost: true,
  lower(context, inputs) {
    const { graph: g, view, assume } = context;
    const products = scanned(context, inputs, 'multiply');
    // A block's own product can leave the range of floats where the running one does not. Then some result is infinite,
    // or is zero though a factor above one might have brought it back.
    const [sizes, factors] = [products, view(inputs[0])].map((x) => g.map('abs', x));
    const onlyShrinks = g.reduce('and', g.map('lessOrEqual', factors, g.float(1)), range(factors.shape.length));
    const isNormal = g.map(
      'and',
      g.map('lessOrEqual', g.float(2 ** -126), sizes),
      g.map('less', sizes, g.float(Infinity)),
    );
    assume(g.map('or', onlyShrinks, isNormal));
    return [products];
  },
});
