import { invalidArgument } from '../../core/status.js';
import { floatsOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';

const NON_FINITE = [
  ['-Inf', -Infinity],
  ['+Inf', Infinity],
  ['NaN', NaN],
] as const;

implementOp(['CheckNumerics', 'CheckNumericsV2'], {
  shape: unchangedShapes,
  kernel({ attrs }, [tensor]) {
    const values = floatsOf(tensor);
    const found = NON_FINITE.filter(([, value]) => values.includes(value)).map(([name]) => name);
    if (found.length) throw invalidArgument(`${attrs.message}: the tensor had ${found.join(' and ')} values`);
    return [tensor];
  },
});

implementGradient(['CheckNumerics', 'CheckNumericsV2'], ({ attrs }, [dy]) => [
  emit('CheckNumerics', [dy], { message: `the gradient of ${attrs.message}` }),
]);
