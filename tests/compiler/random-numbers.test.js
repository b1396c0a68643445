// Generated kernels draw the same random numbers as the plain ones.
import { property, repeat } from '../support/kernel-property.js';

/** A shape that is known only once the input's is, so that nothing is folded. */
const drawShape = (s, { random, size }) => s.op('Shape', [s.input(repeat(random.int(0, 3), () => size(30)))]);

function drawSeed(s, { random }) {
  const [dtype, most] = random.pick([
    ['int32', 2 ** 31 - 1],
    ['int64', 2 ** 30 - 1],
  ]);
  return s.fed(s.values([2], () => random.int(-most, most), dtype));
}

for (const [name, seeded, tolerance] of [
  ['Uniform', 'RandomUniform', 0],
  ['Normal', 'RandomStandardNormal', 1e-6],
]) {
  const attrs = { dtype: 'float32' };

  property(
    `${name} numbers from a seed, a key, and a node's own stream`,
    5,
    (s, tools) => {
      const [shape, seed] = [drawShape(s, tools), drawSeed(s, tools)];
      const keyAndCounter = s.ops('StatelessRandomGetKeyCounter', [seed]).outputs;
      return [
        s.op(`StatelessRandom${name}`, [shape, seed], attrs),
        s.op(`StatelessRandom${name}V2`, [shape, ...keyAndCounter, 3], attrs),
        s.op(seeded, [shape], { ...attrs, seed: tools.random.int(1, 2 ** 31), seed2: -tools.random.int(1, 2 ** 31) }),
      ];
    },
    { tolerance },
  );
}

for (const [dtype, lastPlace] of [
  ['float16', 2 ** -10],
  ['bfloat16', 2 ** -7],
]) {
  for (const [type, tolerance] of [
    ['StatelessRandomUniform', 0],
    ['StatelessRandomNormal', lastPlace],
  ]) {
    const draw = (s, tools) => s.op(type, [drawShape(s, tools), drawSeed(s, tools)], { dtype });
    property(`${type} in ${dtype}`, 2, (s, tools) => s.op('Cast', [draw(s, tools)], { DstT: 'float32' }), {
      tolerance,
    });
  }
}
