// Checks of gradients. A function here takes an array of tensors and gives another.
import { leniently, Trace } from '../../dist/autodiff/trace.js';
import { isComplex, isFloat } from '../../dist/core/dtype.js';
import { fromNumbers, numbersOf } from '../../dist/core/values.js';
import { GradientTape } from '../../dist/index.js';

export const isInexact = ({ dtype }) => isFloat(dtype) || isComplex(dtype);

/** The gradient of each input, or null. An output whose upstream gradient is null takes no part. */
export function pullBack(f, inputs, upstream) {
  const tape = new GradientTape();
  tape.watch(inputs);
  const targets = tape.record(() => f(inputs)).filter((_, i) => upstream[i]);
  return tape.gradient(targets, inputs, { outputGradients: upstream.filter(Boolean) });
}

/** What a graph may know of a tensor while its gradient is built. */
export const KNOWLEDGE = {
  'static shapes': (x) => ({ dtype: x.dtype, shape: x.shape, value: isInexact(x) ? null : x }),
  'an unknown batch': (x) =>
    isInexact(x)
      ? { dtype: x.dtype, shape: x.shape.map((size, i) => (i ? size : -1)) }
      : { dtype: x.dtype, shape: x.shape, value: x },
  'unknown sizes': (x) => ({ dtype: x.dtype, shape: x.shape.map(() => -1) }),
  'unknown ranks': (x) => ({ dtype: x.dtype, shape: null }),
};

/** As `pullBack`, but builds the gradient on symbolic tensors first, and then runs what was built. */
export function pullBackTraced(f, inputs, upstream, know) {
  const args = [...inputs, ...upstream.filter(Boolean)];
  let found;
  const trace = new Trace(args.map(know), { isStrict: true }).run((symbols) => {
    const rest = symbols.slice(inputs.length);
    found = pullBack(
      (xs) => leniently(() => f(xs)),
      symbols.slice(0, inputs.length),
      upstream.map((given) => given && rest.shift()),
    );
    return found.filter(Boolean);
  });
  const results = trace.replay(args);
  return found.map((gradient) => gradient && results.shift());
}

export function randomTensor(random, dtype, shape, low = -1, high = 1) {
  const length = shape.reduce((a, b) => a * b, isComplex(dtype) ? 2 : 1);
  return fromNumbers(
    dtype,
    shape,
    Array.from({ length }, () => random.float(low, high)),
  );
}

export const randomLike = (random, x) => (isInexact(x) ? randomTensor(random, x.dtype, x.shape) : null);

/** Complex numbers count as pairs of real ones. */
function dot(a, b) {
  if (!a || !b) return 0;
  const others = numbersOf(b);
  return numbersOf(a).reduce((sum, value, i) => sum + value * others[i], 0);
}

/** Compares the gradients of some inputs with a central difference along a random direction. Gives a complaint or null. */
export function finiteDifference(random, f, inputs, varying) {
  const outputs = f(inputs);
  const isCoarse = [...varying.map((i) => inputs[i]), ...outputs].some(({ dtype }) => dtype === 'float32');
  const [step, tolerance] = isCoarse ? [2e-3, 5e-3] : [1e-6, 1e-6];
  const upstream = outputs.map((y) => randomLike(random, y));
  const gradients = pullBack(f, inputs, upstream);
  for (const i of varying) {
    const x = inputs[i];
    const direction = randomLike(random, x);
    const along = numbersOf(direction);
    const lossAt = (distance) => {
      const moved = fromNumbers(
        x.dtype,
        x.shape,
        numbersOf(x).map((value, k) => value + distance * along[k]),
      );
      return f(inputs.with(i, moved)).reduce((sum, y, k) => sum + dot(y, upstream[k]), 0);
    };
    const [got, want] = [dot(gradients[i], direction), (lossAt(step) - lossAt(-step)) / (2 * step)];
    if (!(Math.abs(got - want) <= tolerance * Math.max(1, Math.abs(want))))
      return `input ${i}: got ${got}, want ${want}`;
  }
  return null;
}
