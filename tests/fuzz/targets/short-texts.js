// Damaged names, patterns, slices, signatures, JSON and vocabulary files.
import { literalOf, parseJson } from '../../../dist/cli/json.js';
import { parseSliceSpec } from '../../../dist/formats/checkpoint/slices.js';
import { matchingPaths } from '../../../dist/formats/glob.js';
import { parseTensorName } from '../../../dist/graph/names.js';
import * as tf from '../../../dist/index.js';
import { parseOpDef } from '../../../dist/kernel/op-spec.js';
import { MemoryFiles } from '../../../dist/platform/memory-files.js';
import { parseDeviceName } from '../../../dist/runtime/devices/name.js';
import { add, constant } from '../../support/graphs.js';
import { parserTarget } from '../parsers/judge.js';
import { mutateText } from '../parsers/mutate-bytes.js';

export const weight = 0.3;
export const quickCases = 60;

const filesWith = (text) =>
  new MemoryFiles(
    '/files',
    new Map(['words.txt', 'a/b1.txt', `a/${'a'.repeat(60)}`].map((name) => [name, Buffer.from(text)])),
  );

function readVocabulary(text, random) {
  const graph = new tf.Graph();
  const [key_dtype, value_dtype] = [0, 1].map(() =>
    random.pick(['string', 'string', 'int64', 'int64', 'int32', 'float32']),
  );
  const table = add(graph, 'HashTableV2', [], { key_dtype, value_dtype });
  const attrs = {
    key_index: random.int(-2, 1),
    value_index: random.int(-2, 2),
    vocab_size: random.pick([-1, -1, 2, 3]),
  };
  const fill = graph.addOperation(
    'InitializeTableFromTextFileV2',
    [table, constant(graph, '/files/words.txt', 'string')],
    attrs,
  );
  const session = new tf.Session(graph, { files: filesWith(text) });
  try {
    session.run({ targets: [fill] });
  } finally {
    session.close();
  }
}

const readJson = (text, random) => {
  const dtype = random.pick(['float32', 'int32', 'int64', 'uint64', 'bool', 'string', 'complex64', 'float16']);
  return tf.tensor(literalOf(parseJson(text), dtype), { dtype });
};

/** Each parser, and some texts that it takes. */
const PARSERS = [
  [parseDeviceName, '/job:worker/replica:0/task:1/device:GPU:0', '/cpu:0', 'CPU:*'],
  [parseTensorName, 'scope/node:12', '^node'],
  [parseSliceSpec, '4 5 0,2:-', '10 3,4'],
  [(text) => matchingPaths(filesWith('x'), `/files/${text}`), 'a/b[0-9].t?t', '*/*a*a*[^x-z]\\.', '/a/../*'],
  [
    (text) => parseOpDef('Made', { attrs: [text] }),
    'T: {float, int32} = DT_FLOAT',
    'n: list(int) >= 2 = [1, 2]',
    "s: {'a', 'b'} = 'a'",
  ],
  [(text) => parseOpDef('Made', { attrs: ['N: int', 'T: type'], inputs: [text] }), 'x: N * T', 'y: Ref(float)'],
  [
    readJson,
    '[[1, 2.5], [9007199254740993, "-7"]]',
    '[{"re": 1, "im": "NaN"}]',
    '["a", {"b64": "AAE="}]',
    '[true, null]',
  ],
  [readVocabulary, 'cat\t1\t0.5\ndog\t2\t1e3\r\nemu\t3\t-1\n', '1\t2\n3\t4\n5\t6'],
];

export const runCase = parserTarget(({ random, attempt, note }) => {
  const [parse, ...texts] = random.pick(PARSERS);
  const text = mutateText(random.pick(texts), random);
  note(texts[0], text.slice(0, 200), text.length);
  return attempt(() => parse(text, random));
});
