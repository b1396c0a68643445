// Graphs on which the compiler once gave a wrong answer, or took far too much memory.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { BACKENDS, compiledSession, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

test('an int64 that is cast to int32 and back loses its high bits', () => {
  const s = new Sketch(seededRandom(1));
  const wide = s.fed(tf.tensor([2n ** 40n + 5n, -(2n ** 63n), 7n], { dtype: 'int64' }));
  const back = s.op('Cast', [s.op('Cast', [wide], { DstT: 'int32' })], { DstT: 'int64' });
  s.check([back, s.op('Tanh', [s.input([40])])], { allowPlain: true });
});

const SAME = { padding: 'SAME', strides: [1, 1, 1, 1] };
const IMAGE = [1, 8, 7, 16];
const FILTER = [4, 4, 16, 2];
const dilated = { ...SAME, dilations: [1, 2 ** 20, 1, 1] };
const wide = { ...SAME, ksize: [1, 2 ** 22, 2, 1] };
const VASTLY_PADDED = {
  Conv2D: (s) => [[s.input(IMAGE), s.input(FILTER)], dilated],
  Conv2DBackpropInput: (s) => [[IMAGE, s.input(FILTER), s.input([1, 8, 7, 2])], dilated],
  Conv2DBackpropFilter: (s) => [[s.input(IMAGE), FILTER, s.input([1, 8, 7, 2])], dilated],
  DepthwiseConv2dNative: (s) => [[s.input(IMAGE), s.input(FILTER)], dilated],
  Conv3D: (s) => [
    [s.input([4, 5, 2, 1, 2]), s.input([1, 2, 2, 2, 8])],
    { padding: 'SAME', strides: [1, 3, 1, 2, 1], dilations: [1, 2 ** 20, 2 ** 20, 1, 1] },
  ],
  ExtractImagePatches: (s) => [[s.input(IMAGE)], { ...SAME, ksizes: [1, 3, 3, 1], rates: dilated.dilations }],
  MaxPool: (s) => [[s.input(IMAGE)], wide],
  AvgPool: (s) => [[s.input(IMAGE)], wide],
  AvgPoolGrad: (s) => [[IMAGE, s.input(IMAGE)], wide],
};

for (const [type, argumentsOf] of Object.entries(VASTLY_PADDED)) {
  test(`${type} makes no vast padded copy of a small image`, () => {
    const s = new Sketch(seededRandom(1));
    const steps = s.check([s.op(type, ...argumentsOf(s))], { allowPlain: true });
    assert.match(steps.find(({ kind }) => kind === type).reason, /padding is far larger/);
  });
}

function bytesAllocated({ graph, feeds }, output, backend) {
  let bytes = 0;
  const allocate = (byteLength) => {
    bytes += byteLength;
    return backend.allocate(byteLength);
  };
  const session = compiledSession(graph, { ...backend, allocate });
  session.run({ feeds, fetches: [output.name] });
  session.close();
  return bytes;
}

const strided = (before, after) => ({
  padding: 'EXPLICIT',
  explicit_paddings: [0, 0, before, after, 0, 0, 0, 0],
  strides: [1, 2 ** 19, 1, 1],
});
const FAR_REACHING = {
  'a vast dilation around a centre': dilated,
  'a vast stride over a margin before the image': strided(2 ** 20, 0),
  'a vast stride over a margin after the image': strided(0, 2 ** 20),
};

for (const [name, attrs] of Object.entries(FAR_REACHING)) {
  test(`a 3x3 convolution with ${name} takes little memory`, () => {
    const s = new Sketch(seededRandom(1));
    const output = s.op('Conv2D', [s.input(IMAGE), s.input([3, 3, 16, 16])], attrs);
    s.check([output], { allowPlain: true });
    for (const backend of BACKENDS) {
      const bytes = bytesAllocated(s, output, backend);
      assert.ok(bytes < 2 ** 20, `${backend.target.name} took ${bytes} bytes`);
    }
  });
}

test('atrous convolutions, and the gradient of a pool over a whole map, are still compiled', () => {
  const s = new Sketch(seededRandom(1));
  const atrous = { ...SAME, dilations: [1, 36, 36, 1] };
  const whole = { ...SAME, padding: 'VALID', ksize: [1, 7, 7, 1] };
  const outputs = [
    s.op('DepthwiseConv2dNative', [s.input([1, 33, 33, 128]), s.input([3, 3, 128, 1])], atrous),
    s.op('AvgPoolGrad', [[4, 7, 7, 2048], s.input([4, 1, 1, 2048])], whole),
  ];
  s.check(outputs);
});
