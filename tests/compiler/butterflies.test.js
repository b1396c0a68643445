// Fourier transforms that are too long for two products, and so are compiled only for a processor.
import { property } from '../support/kernel-property.js';

property('long transforms, there and back', 3, (s, { random }) => {
  const length = random.pick([2 ** 14, 3 * 2 ** 13, 2 ** 15]);
  return s.op('IRFFT', [s.op('RFFT', [s.input([2, length]), [length]]), [length]]);
});
