// A device plug-in in small. As on a GPU, a kernel only queues its work: each buffer is a promise of float32 bytes.
import { inferShapes } from 'millrace';

const floats = (bytes) => new Float32Array(bytes.buffer);

/** A kernel that computes one output from the values of its inputs, once those are ready. */
function queued(op, compute) {
  return (context, inputs) => {
    const [shape] = inferShapes(op, inputs, context.attrs);
    const result = new Float32Array(shape.reduce((a, b) => a * b, 1));
    const buffer = Promise.all(inputs.map((input) => context.buffer(input))).then((operands) => {
      compute(result, operands.map(floats), shape);
      return new Uint8Array(result.buffer);
    });
    return [context.wrap(buffer, { dtype: 'float32', shape })];
  };
}

const relu = queued('Relu', (y, [x]) => x.forEach((value, i) => (y[i] = Math.max(value, 0))));

const matMul = queued('MatMul', (c, [a, b], [rows, columns]) => {
  const depth = a.length / rows;
  for (let i = 0; i < rows; i++) {
    for (let k = 0; k < depth; k++) {
      for (let j = 0; j < columns; j++) c[i * columns + j] += a[i * depth + k] * b[k * columns + j];
    }
  }
});

/** @type {import('millrace/kernel').Plugin<Promise<Uint8Array>>} */
const plugin = async () => ({
  type: 'ACC',
  count: 1,
  upload: (bytes) => Promise.resolve(bytes.slice()),
  download: (buffer) => buffer,
  // These buffers are collected. Memory of a real device would be returned here.
  free() {},
  // Other uses of these ops run on the CPU.
  supports: (op, attrs) => attrs.T === 'float32' && !attrs.transpose_a && !attrs.transpose_b,
  kernels: {
    Identity: (context, [x]) => [context.wrap(context.buffer(x), x)],
    MatMul: matMul,
    Relu: relu,
  },
});

export default plugin;
