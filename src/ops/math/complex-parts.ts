import { arrayClassOf, type DType, type FloatArray } from '../../core/dtype.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { floatsOf } from '../../core/values.js';
import { emit } from '../../kernel/builder.js';
import { implementOp } from '../../kernel/registry.js';
import { unchangedShapes } from '../../kernel/shapes.js';
import { magnitudeOf } from '../../numerics/complex.js';
import * as ops from '../algebra/index.js';
import { broadcastLoop, broadcastShape } from './broadcast.js';
import type { Loop } from './loops.js';

function checkPrecision({ T, Tout }: { T: DType; Tout: DType }): void {
  if (arrayClassOf(T) !== arrayClassOf(Tout)) throw invalidArgument(`Tout ${Tout} must have the precision of ${T}`);
}

const joinParts: Loop<FloatArray> = (length, z, k, dk, x, i, di, y, j, dj) => {
  for (; length--; k += dk, i += di, j += dj) {
    z[2 * k] = x[i];
    z[2 * k + 1] = y[j];
  }
};

implementOp('Complex', {
  shape: broadcastShape,
  kernel({ attrs }, [re, im]) {
    checkPrecision(attrs);
    return [broadcastLoop(joinParts as Loop, re, im, attrs.Tout)];
  },
});

const PARTS = {
  Real: (re) => re,
  Imag: (_, im) => im,
  Angle: (re, im) => Math.atan2(im, re),
  ComplexAbs: magnitudeOf,
} satisfies Record<string, (re: number, im: number) => number>;

for (const [op, part] of Object.entries(PARTS)) {
  implementOp(op as keyof typeof PARTS, {
    shape: unchangedShapes,
    kernel({ attrs }, [x]) {
      checkPrecision(attrs);
      const result = Tensor.allocate(attrs.Tout, x.shape);
      const [source, target] = [floatsOf(x), floatsOf(result)];
      for (let i = 0; i < target.length; i++) target[i] = part(source[2 * i], source[2 * i + 1]);
      return [result];
    },
  });
}

const imaginary = (part: Tensor, Tout: DType): Tensor => emit('Complex', [0, part], { Tout });

ops.implementDerivatives({
  Complex: [(dz, re) => ops.cast(dz, re.dtype), (dz, re) => emit('Imag', [dz], { Tout: re.dtype })],
  Real: (dy, x) => ops.cast(dy, x.dtype),
  Imag: (dy, x) => imaginary(dy, x.dtype),
  Angle: (dy, x) => ops.div(imaginary(dy, x.dtype), ops.conj(x)),
  ComplexAbs: (dy, x, y) => ops.mul(x, ops.cast(ops.divNoNan(dy, y), x.dtype)),
});
