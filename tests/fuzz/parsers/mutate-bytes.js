// Damages bytes and text, knowing nothing of their format.
export const ODD_NAMES = [
  ...['', ' ', '__proto__', 'constructor', 'toString', 'hasOwnProperty', 'then', 'length', '0', '-1'],
  ...['.', '..', '../x', '/', 'a/../../b', '^', ':', '*', '[', '\\', '\0', '\n', 'é', '😀', '$&', 'x'.repeat(5000)],
];
const ODD_NUMBERS = [
  ...[
    '0',
    '-0',
    '-1',
    '1',
    '2',
    '255',
    '65536',
    '1000000',
    '2147483647',
    '2147483648',
    '4294967296',
    '1e999',
    '1e-999',
  ],
  ...['9007199254740993', '9223372036854775808', '-9223372036854775809', '9'.repeat(400), '0x10', '1.5', 'NaN', '1e9'],
];
const PUNCTUATION = [
  ...'"\'`,;:.=|&^$*+?-_/\\()[]{}<>#%@! \t\r\n',
  '...',
  '->',
  '\ufeff',
  'null',
  'true',
  '\\u',
  '\\x',
];
const EDGES = [0, 1, 2, 3, 4, 7, 8, 16, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 2 ** 24, 2 ** 31 - 1, 2 ** 31];

/** Formats have their headers at one end or the other. */
function positionIn({ length }, random) {
  const near = random.int(0, Math.min(length, random.pick([16, 64, 256])));
  return random.pick([near, near, length - near, random.int(0, length), random.int(0, length), random.int(0, length)]);
}

const spliced = (bytes, at, removed, ...added) =>
  Buffer.concat([bytes.subarray(0, at), ...added.map((part) => Buffer.from(part)), bytes.subarray(at + removed)]);

function overwritten(bytes, at, part) {
  const copy = Buffer.from(bytes);
  copy.set(Buffer.from(part).subarray(0, bytes.length - at), at);
  return copy;
}

function edgeBytes(random) {
  const wide = Buffer.alloc(8);
  wide.writeBigInt64LE(BigInt(random.pick([...EDGES, 2 ** 32, 2 ** 53]) * random.pick([1, 1, 1, -1])));
  const part = wide.subarray(0, random.pick([1, 1, 2, 2, 4, 4, 8]));
  return random.chance(0.5) ? part : part.reverse();
}

const IN_PLACE = [
  (bytes, at, random) => overwritten(bytes, at, [bytes[at] ^ (1 << random.int(0, 7))]),
  (bytes, at, random) => overwritten(bytes, at, [bytes[at] + random.pick([-2, -1, 1, 2])]),
  (bytes, at, random) => overwritten(bytes, at, [random.int(0, 255)]),
  (bytes, at, random) => overwritten(bytes, at, edgeBytes(random)),
  (bytes, at, random) => overwritten(bytes, at, edgeBytes(random)),
  (bytes, at, random) => overwritten(bytes, at, [...new Array(random.int(1, 9)).fill(0xff), random.int(0, 127)]),
];
const RESIZING = [
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at, random) => spliced(bytes, at, random.int(1, 40)),
  (bytes, at, random) => spliced(bytes, at, 0, edgeBytes(random)),
  (bytes, at, random) =>
    spliced(bytes, at, 0, bytes.subarray(positionIn(bytes, random)).subarray(0, random.int(1, 200))),
];

export const fewTimes = (random) => random.pick([1, 1, 1, 1, 2, 2, 3, 6]);

export function mutateBytes(original, random, { keepsLength = false } = {}) {
  let bytes = Buffer.from(original);
  for (let count = fewTimes(random); count > 0; count--) {
    const mutate = random.pick(keepsLength || random.chance(0.75) ? IN_PLACE : RESIZING);
    bytes = mutate(bytes, positionIn(bytes, random), random);
  }
  return bytes;
}

/** Swaps, drops, repeats and replaces its words, numbers and signs. */
export function mutateText(text, random) {
  const tokens = text.match(/-?\d+(?:\.\d+)?|\w+|[^]/g) ?? [''];
  for (let count = fewTimes(random); count > 0; count--) {
    const at = random.int(0, tokens.length - 1);
    const token = tokens[at];
    const numbers = tokens.flatMap((other, i) => (/^-?\d/.test(other) ? [i] : []));
    const stretch = () => tokens.slice(at, at + random.int(1, 6)).join('');
    if (numbers.length && random.chance(0.3)) tokens[random.pick(numbers)] = random.pick(ODD_NUMBERS);
    else
      tokens[at] = random.pick([
        () => '',
        () => random.pick(tokens),
        () => random.pick(ODD_NAMES),
        () => random.pick(PUNCTUATION),
        () => token + random.pick(PUNCTUATION),
        () =>
          stretch()
            .slice(0, 100)
            .repeat(random.pick([2, 2, 3, 40, 12_000])),
      ])();
  }
  return tokens.join('');
}

/** As text if it looks like text, most of the time. */
export function mutateContent(bytes, random) {
  const isText = bytes.every((byte) => byte >= 9);
  if (!isText || random.chance(0.2)) return mutateBytes(bytes, random);
  return Buffer.from(mutateText(Buffer.from(bytes).toString(), random));
}
