// Each command's output. main.test.js has what needs a process.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { bench } from '../../dist/cli/bench.js';
import { diff } from '../../dist/cli/diff.js';
import { inspect } from '../../dist/cli/inspect.js';
import { jsonOf, literalOf, parseJson } from '../../dist/cli/json.js';
import { preview } from '../../dist/cli/preview.js';
import { formatProfile, Profiler } from '../../dist/cli/profile.js';
import { run } from '../../dist/cli/run.js';
import { decodeNpz, encodeNpz } from '../../dist/formats/npz.js';
import * as tf from '../../dist/index.js';
import { answers, change, copyOf, fixture, scratch, scratchFile, status } from '../support/model-files.js';

const inputs = fixture('arrays/x.npz');
const json = (text) => scratchFile('inputs.json', text);
const graphText = readFileSync(fixture('graphs/frozen.pbtxt'), 'utf8');

test('run writes npz and JSON, and prints without --output', async () => {
  const [npz, text] = ['out.npz', 'out.JSON'].map((name) => join(scratch(), name));
  await run(fixture('tf1'), { inputs, output: npz });
  assert.deepEqual(decodeNpz(readFileSync(npz)).get('y').toJS(), answers.tf1);
  await run(fixture('tf1'), { inputs: json(`\ufeff${JSON.stringify(answers.x)}\r\n`), output: text });
  assert.deepEqual(JSON.parse(readFileSync(text, 'utf8')), { same: answers.x, y: answers.tf1 });
  assert.equal(
    await run(fixture('tf2'), { signature: 'add', inputs: json('{"by": 9007199254740993}') }),
    'count  int64 []\n  9007199254740993',
  );
});

test('run takes tensors by name from graphs, MetaGraphs and SavedModels', async () => {
  const want = 'y:0  float32 [2, 2]\n  [0]   10.5   1.25\n  [1]     -2   9.75';
  const outputs = [
    await run(fixture('graphs/frozen.pb'), { inputs }),
    await run(fixture('meta/model.ckpt-7.meta'), { inputs, fetch: ['y:0'] }),
    await run(fixture('meta'), { inputs, fetch: ['y:0'], checkpoint: fixture('tf1') }),
    await run(fixture('tf1'), { inputs, fetch: ['y:0'] }),
  ];
  for (const output of outputs) assert.equal(output.replace(/ +/g, ' '), want.replace(/ +/g, ' '));
});

test('run says what is wrong', async () => {
  const refusals = [
    ['tf2', { signature: 'serve' }, /no signature 'serve'; it has add, lookup/],
    ['file_ops', {}, /--signature: read, write/],
    ['no_signature', {}, /model.functions/],
    ['meta', { inputs }, /--fetch/],
    ['graphs/frozen.pb', {}, /input 'x:0' is missing.*float32 \[\?, 3\]/],
    ['graphs/frozen.pb', { signature: 's' }, /no signatures/],
    ['graphs/frozen.pb', { checkpoint: 'c' }, /is for a MetaGraph/],
    ['checkpoints/dtypes', {}, /no graph/],
    ['tf2', { inputs: json('{"x": [[1, 2, 3],]}') }, /inputs.json: not valid JSON/],
    ['tf2', { inputs: json('{"x": [[1, 2, null]]}') }, /element \[0\]\[2\] is null/],
    ['tf2', { inputs: json('{"x": [[1, 2, 3]], "x": [[0, 0, 0]]}') }, /"x" twice/],
    ['tf2', { inputs: json('[1]'), signature: 'weights' }, /without a name/],
    ['tf2', { inputs, output: 'out.txt' }, /\.npz or \.json/],
  ];
  for (const [model, options, message] of refusals)
    await assert.rejects(run(fixture(model), options), { name: 'StatusError', message });
});

test('JSON loses nothing', () => {
  const tensors = [
    tf.tensor([0.1, 1 / 3, 1e-40, NaN, -Infinity, 1e20]),
    tf.tensor([0.1, 65504], { dtype: 'float16' }),
    tf.tensor([1 / 3], { dtype: 'float64' }),
    tf.tensor([{ re: 0.1, im: NaN }], { dtype: 'complex64' }),
    tf.tensor([-(2n ** 63n)]),
    tf.tensor(['NaN "12345678901234567" \\', Uint8Array.of(255)], { dtype: 'string' }),
  ];
  for (const x of tensors) {
    const back = tf.tensor(literalOf(parseJson(JSON.stringify(jsonOf(x))), x.dtype), { dtype: x.dtype });
    assert.deepEqual(back.toJS(), x.toJS());
  }
  assert.deepEqual(jsonOf(tensors[0]).slice(0, 2), [0.1, 0.33333334]);
  assert.deepEqual(literalOf(parseJson('[NaN,-Infinity,0.12345678901234567,"1e+2"]'), 'float64'), [
    NaN,
    -Infinity,
    0.12345678901234566,
    100,
  ]);
});

test('a large tensor is shown by its ends, and control characters are spelled out', () => {
  const lines = preview(
    'a\x1b',
    tf.tensor(
      Int32Array.from({ length: 1000 }, (_, i) => i),
      { shape: [10, 100] },
    ),
  );
  assert.deepEqual([lines[0], lines[4], lines.length], ['a\\u001b  int32 [10, 100]', '  ...', 8]);
  assert.equal(lines[7], '  [9]  900  901  902  ...  997  998  999');
});

test('inspect reports signatures, variables, functions and ops', async () => {
  const report = JSON.parse(await inspect(fixture('keras3'), { json: true }));
  assert.deepEqual(report.signatures.serve.inputs, { x: { dtype: 'float32', shape: [-1, 3] } });
  assert.deepEqual([report.parameters, report.variables.length, report.ops.MatMul, report.unsupported], [26, 4, 2, []]);
  assert.match(
    await inspect(fixture('keras3'), {}),
    /It will run[^]*in +x +float32 +\[\?, 3\][^]*26 parameters in 4 tensors/,
  );
  assert.match(await inspect(fixture('no_signature'), {}), /times\(x: int32 \[\?\], \{ power: 1 \}\) => int32 \[\?\]/);
  assert.match(await inspect(fixture('checkpoints/sliced'), {}), /table +int32 +\[2, 70\]/);
  assert.match(await inspect(fixture('meta'), {}), /Placeholders[^]*8 parameters/);
});

test('the code that inspect prints runs', async () => {
  const library = new URL('../../dist/index.js', import.meta.url);
  for (const [name, options] of [
    ['composite'],
    ['tf1', { tags: ['train', 'gpu'] }],
    ['graphs/frozen.pb'],
    ['checkpoints/dtypes'],
  ]) {
    const code = (await inspect(fixture(name), options ?? {})).split('To use it')[1].replace('millrace', library);
    const module = await import(
      `data:text/javascript,${encodeURIComponent(code.replaceAll('const ', 'export const '))}`
    );
    assert.ok(module.outputs ?? module.tensor, code);
  }
});

test('inspect names the ops that a model needs and Millrace lacks', async () => {
  const folder = copyOf('tf2');
  change(join(folder, 'saved_model.pb'), (bytes) =>
    Buffer.from(bytes.toString('latin1').replaceAll('\x06MatMul', '\x06PyFunc'), 'latin1'),
  );
  const { unsupported, signatures } = JSON.parse(await inspect(folder, { json: true }));
  assert.deepEqual(
    [unsupported, signatures.serving_default.unsupported, signatures.add.unsupported],
    [['PyFunc'], ['PyFunc'], []],
  );
  assert.match(await inspect(folder, {}), /Some of it will not run: Millrace lacks PyFunc.\n.*Ask for an export/);
  const graph = scratchFile('g.pbtxt', graphText.replace('op: "MatMul"', 'op: "Addons>Mish"'));
  assert.deepEqual(JSON.parse(await inspect(graph, { json: true })).unsupported, ['Addons>Mish']);
  await assert.rejects(run(graph, { inputs }), status('UNIMPLEMENTED', /Addons>Mish/));
});

test('inspect --dot draws calls in place, and names stay text', async () => {
  const dot = await inspect(fixture('keras3'), { dot: true });
  const idOf = (label) => new RegExp(`(n\\d+) \\[label="${label}`).exec(dot)[1];
  assert.ok(dot.includes(`${idOf('Placeholder')} -> ${idOf('MatMul')};`));
  assert.doesNotMatch(dot, /label="StatefulPartitionedCall/);
  const odd = scratchFile('g.pbtxt', String.raw`node { name: "a\"];\\N&lt;\n" op: "NoOp" }`);
  assert.ok((await inspect(odd, { dot: true })).includes(String.raw`[label="NoOp\na\"];\\N&amp;lt;\\u000a"];`));
});

test('inspect --dot takes no result of a function from the prototype of its map', async () => {
  const graph = scratchFile(
    'g.pbtxt',
    `node {
       name: "call" op: "PartitionedCall" attr { key: "f" value { func { name: "f" } } }
       attr { key: "Tin" value { list {} } } attr { key: "Tout" value { list { type: DT_FLOAT } } }
     }
     library { function { signature { name: "f" output_arg { name: "constructor" type: DT_FLOAT } } } }`,
  );
  assert.match(await inspect(graph, { dot: true }), /^digraph model/);
});

test('bench gives its figures, and a profile whose shares add up', async () => {
  const result = JSON.parse(await bench(fixture('keras3'), { seconds: 0, profile: true, json: true }));
  for (const figure of ['medianMs', 'firstAnswerMs', 'peakMb']) assert.ok(result[figure] > 0, figure);
  assert.ok(Math.abs(result.profile.reduce((sum, { share }) => sum + share, 0) - 1) < 1e-3);
  assert.match(await bench(fixture('graphs/frozen.pb'), { seconds: 0, inputs }), /x +float32 \[2, 3\][^]*median call/);
});

test('a profile sums steps by kind and path, and names every plain op', () => {
  const profiler = new Profiler(200);
  for (let call = 0; call < 2; call++) {
    for (let i = 0; i < 3; i++) profiler.observe({ kind: 'MatMul', compiled: true, durationMs: 2, flops: 1e8 });
    profiler.observe({ kind: 'MatMul', compiled: false, durationMs: 2, reason: 'odd' });
    for (let i = 0; i < 40; i++) profiler.observe({ kind: `Op${i}`, compiled: false, durationMs: 0 });
  }
  const rows = profiler.rows(2);
  assert.deepEqual(rows.slice(0, 2), [
    { kind: 'MatMul', compiled: true, ms: 6, share: 0.75, count: 3, gflops: 50, peakShare: 0.25, reason: undefined },
    { kind: 'MatMul', compiled: false, ms: 2, share: 0.25, count: 1, gflops: null, peakShare: null, reason: 'odd' },
  ]);
  assert.match(
    formatProfile(rows, 200).flat().join('\n'),
    /200 GFLOP[^]*MatMul +compiled +3 +6.000 +50.0 +25.0% +75.0%[^]*25.0% of the time\n +MatMul +×1 +odd[^]*Op39 +×1/,
  );
});

test('diff compares tensors, within tolerances', async () => {
  const npz = (arrays) =>
    scratchFile('a.npz', encodeNpz(Object.entries(arrays).map(([name, value]) => [name, tf.tensor(value)])));
  const compare = (a, b, options) => diff(npz(a), npz(b), { rtol: 0, atol: 0, ...options });
  assert.deepEqual(await compare({ x: [NaN, Infinity], s: 'a' }, { s: 'a', x: [NaN, Infinity] }), {
    same: true,
    text: 'No difference (2 tensors).',
  });
  assert.equal(
    (
      await compare(
        {
          x: [
            [1, 2],
            [3, 4],
          ],
        },
        {
          x: [
            [1.5, 2],
            [5, 4],
          ],
        },
      )
    ).text,
    'x: different in 2 of 4 values, most at [1, 0]: 3 against 5',
  );
  assert.ok((await compare({ x: 100 }, { x: 101 }, { rtol: 0.01 })).same);
  const unequal = [
    [1, NaN],
    [1, Infinity],
    [2n ** 62n, 2n ** 62n + 1n],
    ['a', 'b'],
    [1, [1]],
    [1, 1n],
    [
      { re: 0, im: 9 },
      { re: 0, im: 0 },
    ],
  ];
  for (const [a, b] of unequal)
    assert.equal((await compare({ x: a }, { x: b }, { rtol: 1, atol: 1 })).same, false, `${a}`);
  assert.match((await compare({ x: 1 }, { y: 1 })).text, /^x: only in .*\ny: only in /);
});

test('diff compares graphs, checkpoints and SavedModels', async () => {
  const compare = (a, b) => diff(a, b, { rtol: 0, atol: 0 });
  assert.ok((await compare(fixture('graphs/frozen.pb'), fixture('graphs/frozen.pbtxt'))).same);
  assert.match(
    (await compare(fixture('graphs/frozen.pb'), scratchFile('g.pbtxt', graphText.replace('AddV2', 'Sub')))).text,
    /Sub/,
  );
  assert.ok((await compare(fixture('checkpoints/sliced'), `${fixture('checkpoints/sliced_v1')}-*`)).same);
  const copy = copyOf('tf2');
  assert.equal((await compare(fixture('tf2'), copy)).text, 'No difference (graph, 4 tensors, 1 asset).');
  change(join(copy, 'assets/words.txt'), () => 'yew\n');
  change(join(copy, 'saved_model.pb'), (bytes) =>
    Buffer.from(bytes.toString('latin1').replaceAll('\x05AddV2', '\x05Atan2'), 'latin1'),
  );
  assert.match(
    (await compare(fixture('tf2'), copy)).text,
    /^function .*: the definitions differ\nassets\/words.txt: the contents differ$/,
  );
  await assert.rejects(compare(fixture('graphs/frozen.pb'), inputs), status('INVALID_ARGUMENT', /cannot compare/));
});
