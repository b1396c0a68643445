// Runs the vector IR the obvious way, as the reference for the targets.

const view = new DataView(new ArrayBuffer(4));
const toFloat = (word) => (view.setInt32(0, word), view.getFloat32(0));
const toWord = (value) => (view.setFloat32(0, value), view.getInt32(0));
const onFloats = (compute) => (a, b) => toWord(compute(toFloat(a), toFloat(b)));
const asMask = (compare) => (a, b) => (compare(toFloat(a), toFloat(b)) ? -1 : 0);

const INT = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => Math.floor(a / b),
  remainder: (a, b) => a % b,
  min: Math.min,
};

const COMPARISONS = {
  less: (a, b) => a < b,
  equal: (a, b) => a === b,
  greaterOrEqual: (a, b) => a >= b,
  notEqual: (a, b) => a !== b,
};

export const UNARY = {
  move: (a) => a,
  sqrt: onFloats(Math.sqrt),
  floor: onFloats(Math.floor),
  ceil: onFloats(Math.ceil),
  roundToEven: onFloats((a) => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a))),
  floatToInt: (a) => (Math.abs(toFloat(a)) < 2 ** 31 ? toFloat(a) | 0 : 1 << 31),
  intToFloat: toWord,
};

export const BINARY = {
  add: onFloats((a, b) => a + b),
  subtract: onFloats((a, b) => a - b),
  multiply: onFloats((a, b) => a * b),
  divide: onFloats((a, b) => a / b),
  min: (a, b) => (toFloat(a) < toFloat(b) ? a : b),
  max: (a, b) => (toFloat(a) > toFloat(b) ? a : b),
  equal: asMask((a, b) => a === b),
  less: asMask((a, b) => a < b),
  lessOrEqual: asMask((a, b) => a <= b),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  addInt: (a, b) => (a + b) | 0,
  subtractInt: (a, b) => (a - b) | 0,
  multiplyInt: Math.imul,
  minInt: Math.min,
  maxInt: Math.max,
  equalInt: (a, b) => (a === b ? -1 : 0),
  lessInt: (a, b) => (a < b ? -1 : 0),
};

const viewedAs = (ArrayClass, array) => new ArrayClass(array.buffer);
const doublesOf = (lanes) => viewedAs(Float64Array, Int32Array.from(lanes));
const onDoubles = (compute) => (a, b) => doublesOf(a).map((value, i) => compute(value, b && doublesOf(b)[i]));

/** These take whole vectors, and give an array with the bits of one. */
const ON_DOUBLES = {
  widen: (a) => Float64Array.from(a.slice(0, a.length / 2), toFloat),
  narrow: (a) => Float32Array.from(a, (_, lane) => doublesOf(a)[lane] ?? 0),
  sqrtDouble: onDoubles(Math.sqrt),
  addDouble: onDoubles((a, b) => a + b),
  subtractDouble: onDoubles((a, b) => a - b),
  multiplyDouble: onDoubles((a, b) => a * b),
  divideDouble: onDoubles((a, b) => a / b),
};

/** Runs one tile on `words`, which stand for the memory at `origin`. Gives false if an index failed. */
export function interpret(code, target, { words, origin, args, tile = 0, thread = 0 }) {
  const values = [];
  [values[code.args.id], values[code.tile.id], values[code.thread.id]] = [args, tile, thread];
  const get = (operand) => (typeof operand === 'number' ? operand : values[operand.id]);
  const laneNumbers = Array.from({ length: target.lanes }, (_, lane) => lane);
  const place = ({ base, index, offset }, further = 0) => {
    const word = (get(base) + get(index ?? 0) + offset + further - origin) / 4;
    if (words[word] === undefined) throw new RangeError(`word ${word} is outside the memory`);
    return word;
  };
  const round = target.hasFusedMultiplyAdd ? (product) => product : Math.fround;

  const lanesOf = {
    constant: (i, lane) => i.words[lane % i.words.length],
    load: (i, lane) => (lane < i.count || i.stride === 0 ? words[place(i.address, lane * i.stride)] : 0),
    unary: (i, lane) => UNARY[i.kind](get(i.a)[lane]),
    binary: (i, lane) => BINARY[i.kind](get(i.a)[lane], get(i.b)[lane]),
    multiplyAdd: (i, lane) =>
      toWord(round(toFloat(get(i.a)[lane]) * toFloat(get(i.b)[lane])) + toFloat(get(i.c)[lane])),
    select: (i, lane) => get(get(i.a)[lane] ? i.b : i.c)[lane],
    shift: (i, lane) => (i.bits < 0 ? get(i.a)[lane] >> -i.bits : get(i.a)[lane] << i.bits),
    exchange({ a, b, distance, half }, lane) {
      if (half === 'low') return lane & distance ? get(b)[lane - distance] : get(a)[lane];
      return lane & distance ? get(b)[lane] : get(a)[lane + distance];
    },
  };
  const intOf = {
    setInt: (i) => get(i.a),
    int: (i) => INT[i.kind](get(i.a), get(i.b)),
    firstLane: (i) => get(i.a)[0],
    loadInt: (i) => words[place(i.address)],
    loadIndex: (i) => words[place(i.address)],
    loadAddress: (i) => (words[place(i.address)] >>> 0) + 2 ** 32 * words[place(i.address, 4)],
  };

  function step(i) {
    if (i.kind in ON_DOUBLES)
      values[i.target.id] = [...viewedAs(Int32Array, ON_DOUBLES[i.kind](get(i.a), i.b && get(i.b)))];
    else if (i.op in lanesOf) values[i.target.id] = laneNumbers.map((lane) => lanesOf[i.op](i, lane));
    else if (i.op in intOf) values[i.target.id] = intOf[i.op](i);
    else if (i.op === 'store')
      for (let lane = 0; lane < i.count; lane++) words[place(i.address, 4 * lane)] = get(i.a)[lane];
    else if (i.op === 'branch')
      return (COMPARISONS[i.comparison](get(i.a), get(i.b)) ? i.then : i.otherwise).every(step);
    else if (i.op === 'repeat') for (let left = get(i.count); left > 0; left--) if (!i.body.every(step)) return false;
    return i.op !== 'loadIndex' || (get(i.target) >= 0 && get(i.target) < i.limit);
  }
  return code.body.every(step);
}
