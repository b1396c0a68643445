// Random programs in the vector IR whose every bit of output is defined, on every target.
import { Builder, at } from '../../dist/codegen/builder.js';

/** In words. The table of arguments comes first, and holds the addresses of these three. */
export const REGIONS = { floats: 256, ints: 1024, output: 2048 };
export const MEMORY_WORDS = 16384;
const INPUT_WORDS = 64;

export function randomMemory(random, origin) {
  const words = new Int32Array(MEMORY_WORDS).fill(0x7fc0dead);
  new BigUint64Array(words.buffer).set(Object.values(REGIONS).map((word) => BigInt(origin + 4 * word)));
  const floats = new Float32Array(words.buffer);
  for (let i = REGIONS.floats - 128; i < REGIONS.floats + 512; i++) floats[i] = random.int(-64, 64) / 8;
  for (let i = 0; i < 2 * INPUT_WORDS; i++) words[REGIONS.ints + i] = random.int(0, 99);
  return words;
}

/** Vectors hold small multiples of 1/8 between statements, so that none is subnormal or NaN, whose bits may vary. */
export function randomKernel(random, target) {
  const { int, pick, chance } = random;
  const { lanes } = target;
  const b = new Builder(target);
  const [floats, ints, output] = [0, 1, 2].map((slot) => b.argument(slot));
  const scalars = Array.from({ length: pick([2, 6, 14, 25]) }, () => b.loadInt(at(ints, 4 * int(0, INPUT_WORDS))));
  scalars.push(b.setInt(b.tile), b.setInt(b.thread));
  const address = (base) => {
    if (chance(0.6)) return at(base, 4 * int(0, INPUT_WORDS));
    const step = pick([4, -4]);
    return at(base, 4 * int(0, INPUT_WORDS) + 60, b.int('multiply', b.int('remainder', pick(scalars), 16), step));
  };
  const vectors = Array.from({ length: pick([2, 8, 14, 28, 45]) }, () => b.load(address(floats)));
  const constant = () =>
    chance(0.8)
      ? b.float(int(-16, 16) / 4)
      : b.words(...Array.from({ length: lanes }, () => 0x40000000 + (int(0, 7) << 20)));
  let stored = 0;
  const nextOutput = () => at(output, 4 * (lanes + 1) * (stored++ % 700));

  function operand(scope) {
    if (chance(0.7)) return pick(scope);
    return chance(0.5) ? constant() : chance(0.5) ? b.load(address(floats)) : b.broadcast(address(floats));
  }
  const toInt = (x) => b.unary('floatToInt', b.binary('multiply', x, b.float(8)));
  const fromInt = (x) => b.unary('intToFloat', b.shift(b.shift(x, 25), -25));
  const tame = (x, into) => b.binary('multiply', fromInt(toInt(x)), b.float(1 / 8), into);
  const mask = (x, y) =>
    chance(0.6)
      ? b.binary(pick(['less', 'equal', 'lessOrEqual']), x, y)
      : b.binary(pick(['lessInt', 'equalInt']), x, y);
  const intKinds = ['and', 'or', 'xor', 'addInt', 'subtractInt', 'multiplyInt', 'minInt', 'maxInt'];
  const doubleKinds = ['addDouble', 'subtractDouble', 'multiplyDouble', 'divideDouble'];
  const widened = (x) => b.unary('widen', x);

  const expressions = [
    (x, into) => b.unary('move', x(), into),
    (x, into) => b.binary(pick(['min', 'max']), x(), x(), into),
    (x, into) => b.select(mask(x(), x()), x(), x(), into),
    (x, into) => b.unary('move', b.exchange(x(), x(), 1 << int(0, Math.log2(lanes) - 1), pick(['low', 'high'])), into),
    (x, into) => b.unary(pick(['floor', 'ceil', 'roundToEven']), x(), into),
    (x, into) => tame(b.unary('sqrt', x()), into),
    (x, into) => tame(b.binary(pick(['add', 'subtract', 'multiply', 'divide']), x(), x()), into),
    (x, into) => tame(b.multiplyAdd(x(), x(), x()), into),
    (x, into) => tame(b.multiplyAdd(x(), x(), pick([x(), x()]), b.unary('move', x())), into),
    (x, into) => b.multiplyAdd(x(), b.float(0), into ?? x(), into),
    (x, into) => tame(fromInt(b.binary(pick(intKinds), toInt(x()), toInt(x()))), into),
    (x, into) => tame(b.unary('narrow', b.binary(pick(doubleKinds), widened(x()), widened(x()))), into),
    (x, into) => tame(b.unary('narrow', b.unary('sqrtDouble', b.binary('addDouble', x(), x()))), into),
    (x, into) => b.load(address(floats), lanes, pick([4, 8, 12, -4]), into),
  ];

  function intStatement() {
    const other = chance(0.5) ? pick(scalars) : int(0, 300);
    const kind = pick(['add', 'subtract', 'multiply', 'divide', 'min']);
    const result = b.int(kind, pick(scalars), kind === 'divide' ? int(1, 20) : other);
    if (chance(0.2)) b.setInt(chance(0.5) ? pick(scalars) : int(0, 99), pick(scalars));
    b.int('remainder', b.int('add', result, 1000), int(1, 500), pick(scalars));
  }

  function statement(scope, depth) {
    const x = () => operand(scope);
    const inner = () => block(chance(0.5) ? scope : random.shuffled(scope).slice(0, int(1, 12)), depth + 1);
    const roll = int(depth < 3 ? 0 : 12, 99);
    if (roll < 7) b.repeat(chance(0.5) ? int(2, 3) : b.int('subtract', b.int('remainder', pick(scalars), 5), 1), inner);
    else if (roll < 12) {
      const comparison = pick(['less', 'equal', 'greaterOrEqual', 'notEqual']);
      b.branch(
        pick(scalars),
        comparison,
        chance(0.5) ? pick(scalars) : int(0, 99),
        inner,
        chance(0.5) ? inner : undefined,
      );
    } else if (roll < 26) intStatement();
    else if (roll < 32) b.store(nextOutput(), x(), int(1, lanes));
    else if (roll < 38) {
      const count = int(1, lanes);
      b.store(nextOutput(), b.load(address(floats), count, pick([4, 4, 4, 8, 0])), count);
    } else if (roll < 41) {
      // The store must not pass the load.
      const loaded = b.load(at(floats));
      b.store(at(floats, 4), x());
      b.binary('max', x(), loaded, pick(scope));
    } else if (roll < 43) b.prefetch(at(floats, int(-1e9, 1e9)));
    else if (roll < 46) b.setInt(b.loadIndex(address(ints), chance(0.8) ? 100 : 30), pick(scalars));
    else if (roll < 49) b.branch(b.firstLane(mask(x(), x())), 'notEqual', 0, () => b.unary('move', x(), pick(scope)));
    else if (roll < 60) scope.push(pick(expressions)(x));
    else pick(expressions)(x, pick(scope));
  }

  function block(outer, depth) {
    const scope = [...outer];
    for (let left = int(1, depth ? 10 : 40); left > 0; left--) statement(scope, depth);
  }

  block(vectors, 0);
  for (const vector of vectors) if (chance(0.9)) b.store(nextOutput(), vector);
  for (const scalar of scalars) b.store(nextOutput(), b.broadcast(at(floats, 0, b.int('multiply', scalar, 4))), 1);
  return b.finish();
}
