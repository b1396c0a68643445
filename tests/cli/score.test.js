// `millrace run` on files of rows, images and sounds.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { mock, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { run } from '../../dist/cli/run.js';
import { Progress } from '../../dist/cli/score/progress.js';
import { encodeNpy } from '../../dist/formats/npy.js';
import { frameRecord } from '../../dist/formats/tfrecord.js';
import { encodeWav } from '../../dist/formats/wav.js';
import * as tf from '../../dist/index.js';
import { encodeExample } from '../../dist/io.js';
import { fixture, scratch, scratchFile, status } from '../support/model-files.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const MODEL = fixture('../scoring/model');
const ANSWERS = JSON.parse(readFileSync(fixture('../scoring/answers.json'), 'utf8'));
const TRIPS = [
  'fare,rider,city,tolls,stops[0],stops[1]',
  '12.5,9007199254740993,Zürich,"[1.5, 2]",a,b',
  '3,,,,,',
  '-.25,-7.0,=1+1,4,,',
  '',
].join('\n');

const notes = mock.method(process.stderr, 'write', () => true);
const lastNote = () => notes.mock.calls.at(-1).arguments[0];

/** The text of the output. A run that fails must leave nothing. */
async function written(name, content, options = {}, format = 'jsonl') {
  const folder = scratch();
  const output = join(folder, `out.${format}`);
  await run(MODEL, { inputs: name && scratchFile(name, content), output, ...options }).catch((error) => {
    assert.deepEqual(readdirSync(folder), []);
    throw error;
  });
  return readFileSync(output, 'utf8');
}
const scored = async (...args) =>
  (await written(...args))
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
const ys = async (...args) => (await scored(...args)).map(({ y }) => y);
const refused = (promise, message) => assert.rejects(promise, status('INVALID_ARGUMENT', message));

test("CSV, JSON Lines and TFRecord give TensorFlow's answers", async () => {
  const lines = [
    '{"fare": 12.5, "rider": 9007199254740993.0, "city": "Zürich", "tolls": [1.5, 2], "stops": ["a", "b"], "label": 1}',
    '{"FARE": 3, "city": null, "label": 0}\r\n',
    '{"tolls": 4, "fare": -0.25, "rider": "-7", "city": "=1+1"}',
  ].join('\r\n');
  for (const [name, content] of [
    ['trips.csv', TRIPS],
    ['trips.csv.gz', gzipSync(TRIPS)],
    ['trips.jsonl', lines],
    ['part-00001', readFileSync(fixture('../scoring/trips.tfrecord'))],
    ['trips.gz', readFileSync(fixture('../scoring/trips.tfrecord.gz'))],
  ])
    assert.deepEqual(await scored(name, content, { batchSize: 2 }), ANSWERS, name);
});

test('CSV as people save it gives the same answers', async () => {
  const separated = (separator) => TRIPS.replace(/,(?! )/g, separator);
  for (const text of [
    separated(';'),
    separated('\t'),
    separated(', '),
    `\ufeff${TRIPS.replaceAll('\n', '\r\n')}`,
    TRIPS.replaceAll('\n', '\r'),
    TRIPS.replaceAll('\n', '\n\n,,,,,\n'),
    TRIPS.replaceAll('\n', ',\n'),
    TRIPS.replace('fare,rider', '"Fare",RIDER '),
    `Fare\n"May, by 5" of rain\n\n${TRIPS}`,
  ])
    assert.deepEqual(await scored('trips.CSV', text), ANSWERS, text);
  assert.match(lastNote(), /the header is line 4/);
  assert.equal((await scored('t.csv', 'fare;city\n1,5;x', { decimalComma: true }))[0].total, 1.5);
});

test('a bad row is named by its line', async () => {
  for (const [name, text, message, options] of [
    ['t.csv', 'Title\r\nfare,city\r\n1,"a\r\nb"\r\n\r\nN/A,c', /t\.csv: line 6: column 'fare': 'N\/A' is not a plain/],
    ['t.csv', 'fare,city\n1,a\n,b\n2,c', /line 3: .*fare/],
    ['t.csv', 'fare;city\n1,234;a', /line 2: .*--decimal-comma/],
    ['t.csv', 'fare;city\n1.234;a', /has a point/, { decimalComma: true }],
    ['t.csv', 'fare,rider\n1,9.0072E+15', /not a whole number/],
    ['t.csv', 'fare,rider\n1,9223372036854775808', /line 2: feature 'rider'.*to 9223372036854775807/],
    ['t.csv', 'fare,city\n1,a\n2,b,c', /line 3: it has 3 cells, but the header has 2/],
    ['t.csv', 'fare,city\n1', /line 2: it has 1 cell/],
    ['t.csv', 'fare,city\n1,a\n2,"b\n3,c', /line 3: a quote is never closed/],
    ['t.csv', 'fare,cty\n1,a', /line 1: the model does not take 'cty', and nothing gives 'city'/],
    ['t.csv', 'fare,Fare\n1,2', /'fare' must be given once/],
    ['t.csv', '1,a\n2,b', /no header that names 'city', 'fare'/],
    ['t.csv', 'fare\n', /it has no rows/],
    ['t.csv', 'fare\n1', /no column 'id' to keep/, { keep: ['id'] }],
    ['t.csv', 'fare,total\n1,1', /cannot keep 'total'/, { keep: ['total'] }],
    ['t.csv', Buffer.from('fare,city\n1,Zürich', 'latin1'), /not UTF-8/],
    ['t.csv', 'x[0],x[1],x[2]\n1,,3', /line 2: column 'x\[1\]' is empty/, { signature: 'vector' }],
    ['t.csv', '1,2,3\n4,5,6', /no header that names 'x', or that has 3 names/, { signature: 'vector' }],
    ['t.jsonl', '{"fare": 1}\n\n{"fare": 2', /line 3: not valid JSON/],
    ['t.jsonl', '[\n{"fare": 1}\n]', /line 1: this is one JSON value over several lines/],
    ['t.jsonl', '{"fare": 1}\n[1]', /line 2: each line must be one JSON object/],
    ['t.jsonl', '{"fare": 1}\n{"fare": [1, 2]}\n{"fare": 3}', /line 2: .*fare/],
    [
      't.jsonl',
      '[1, 2, 3]\n[1, 2]',
      /line 2: input 'x': it has shape \[2\], but one row must have \[3\]/,
      { signature: 'vector' },
    ],
    ['t.tfrecord', Buffer.concat([encodeExample({ fare: 1 }), Uint8Array.of(10, 9)].map(frameRecord)), /record 2: /],
    ['t.json', '{}', /--inputs must be a \.jsonl/],
  ])
    await refused(written(name, text, options), message);
  await refused(written('t.csv', TRIPS, {}, 'npz'), /must end in \.jsonl or \.csv/);
  const inputs = scratchFile('t.csv', TRIPS);
  await refused(run(MODEL, { inputs, output: inputs }), /would replace the inputs/);
});

test('CSV output keeps every digit, and text stays text', async () => {
  const text =
    'id,Amount,User ID,memo,paid,label\n007,0.1,9223372036854775806,=A1,TRUE,x\n-5,-inf,-2,"a,""b""",0,y\n@me,1e3,0,,false,z';
  const options = { signature: 'columns', keep: ['id'], column: ['note=memo'] };
  const columns = await scored('t.csv', text, options);
  assert.deepEqual(columns[0], { id: '007', due: false, echo: '=A1', next: '9223372036854775807', twice: [0.2] });
  assert.match(lastNote(), /'label' is not used/);
  assert.equal(
    await written('t.csv', text, options, 'csv'),
    `id,due,echo,next,twice\n007,false,'=A1,9223372036854775807,0.2\n-5,true,"a,""b""",-1,-Infinity\n'@me,true,"",1,2000\n`,
  );
  assert.equal(await written('t.csv', 'a,b,c\n1,2,3', { signature: 'vector' }, 'csv'), 'y[0],y[1],y[2]\n2,4,6\n');
  await refused(
    written('t.jsonl', '[1]\n[1, 2]', { signature: 'sequence' }, 'csv'),
    /line 2: output 'y' has shape \[2\]/,
  );
});

test('rows are batched as the signature allows', async () => {
  const rows = '[1, 2, 3]\n{"x": [4, 5, 6]}\n[7, 8, 9]';
  for (const signature of ['vector', 'pairs'])
    assert.equal(JSON.stringify(await ys('t.jsonl', rows, { signature })), '[[2,4,6],[8,10,12],[14,16,18]]');
  assert.deepEqual(await ys('t.jsonl', '[1]\n[2]\n[3, 4]\n5', { signature: 'sequence' }), [[2], [4], [6, 8], [10]]);
  for (const signature of ['single', 'mapped'])
    assert.deepEqual(await ys('t.csv', 'fare\n1\n2', { signature }), [1, 2]);
  assert.deepEqual(await ys('t.csv', 'x\n a \n""\n\nb', { signature: 'text' }), [' a ', '', 'b']);
  assert.deepEqual(await ys('t.csv', 'x,scale\n1,2\n3,4', { signature: 'pooled' }), [2, 12]);
  const pooled = { signature: 'pooled', input: [`scale=${scratchFile('s.npy', encodeNpy(tf.tensor(10)))}`] };
  await refused(written('t.csv', 'x\n1\n3', pooled), /not one value for each row; --batch-size 1/);
  assert.deepEqual(await ys('t.csv', 'x\n1\n3', { ...pooled, batchSize: 1 }), [10, 30]);
  const record = frameRecord(encodeExample({ x: [1, 2, 3], id: 2n ** 60n }));
  assert.deepEqual(await scored('t.tfrecord', record, { signature: 'vector', keep: ['id'] }), [
    { id: '1152921504606846976', y: [2, 4, 6] },
  ]);
});

test('lines and characters may straddle the chunks in which a file is read', async () => {
  const texts = Array.from({ length: 3000 }, (_, i) => `${i}${'€'.repeat(i % 40)}`);
  assert.deepEqual(await ys('t.csv', ['x', ...texts].join('\r\n'), { signature: 'text' }), texts);
  const lines = texts.map((x) => JSON.stringify(x));
  await refused(written('t.jsonl', [...lines, '5'].join('\r\n'), { signature: 'text' }), /line 3001: input 'x'/);
});

test('--input gives bytes, pixels or samples, as the dtype asks', async () => {
  const [png] = tf.ops.encodePng(tf.tensor([0, 51, 255, 102, 0, 0], { dtype: 'uint8', shape: [1, 2, 3] })).bytes();
  const wav = encodeWav({ samples: Float32Array.of(0.5, -0.25, 0), channels: 1, sampleRate: 8000 });
  const y = async (signature, content, options) => {
    const input = [`x=${scratchFile('file', content)}`];
    return JSON.stringify(JSON.parse(await written(undefined, '', { signature, input, ...options }, 'json')).y);
  };
  assert.equal(await y('text', png), JSON.stringify([{ b64: Buffer.from(png).toString('base64') }]));
  assert.equal(await y('pixels', png), '[[[[0,0.2,1],[0.4,0,0]]]]');
  assert.equal(await y('pixels', png, { pixelRange: [-1, 1] }), '[[[[-1,-0.6,1],[-0.2,-1,-1]]]]');
  assert.equal(await y('planes', png), '[[[[0,102]],[[51,0]],[[255,0]]]]');
  assert.equal(await y('vector', wav), '[[1,-0.5,0]]');
  assert.equal(await y('sequence', wav), '[[32768,-16384,0]]');
  await refused(y('vector', png), /1 high and 2 wide, with 3 channels, which does not fit float32 \[\?, 3\]/);
  await refused(y('vector', 'words'), /needs an \.npy, JPEG/);
  await refused(y('columns', png), /NAME is one of the inputs: amount/);
  await refused(y('vector', wav, { inputs: scratchFile('x.json', '[[1, 2, 3]]') }), /both --input and --inputs/);
});

test('the progress bar is drawn on a terminal only', () => {
  for (const [isTTY, want] of [
    [true, /\[#{15}-{15}\] 50% {2}1,200 rows/],
    [false, /^$/],
  ]) {
    let shown = '';
    const progress = Object.assign(new Progress({ isTTY, write: (text) => (shown += text) }), { share: 0.5 });
    progress.advance(1200);
    progress.clear();
    assert.match(shown, want);
  }
});

test('without --output, rows are printed only if all are good', () => {
  const print = (text) =>
    spawnSync(
      process.execPath,
      [MAIN, 'run', MODEL, '--signature', 'mapped', '--batch-size', '1', '--inputs', scratchFile('t.csv', text)],
      { encoding: 'utf8' },
    );
  assert.equal(print('fare\n1\n2').stdout, '{"y":1}\n{"y":2}\n');
  const { status, stdout } = print('fare\n1\n2\n3\nx');
  assert.deepEqual([status, stdout], [2, '']);
});

test('an interrupted run leaves nothing', { skip: process.platform === 'win32' }, async () => {
  const folder = scratch();
  const inputs = scratchFile('t.csv', `fare\n${'1\n'.repeat(2e6)}`);
  const watcher = watch(folder);
  const child = spawn(process.execPath, [MAIN, 'run', MODEL, '--inputs', inputs, '--output', join(folder, 'out.csv')]);
  const exit = once(child, 'exit');
  await Promise.race([once(watcher, 'change'), exit]);
  watcher.close();
  assert.equal(child.exitCode, null, 'it ended before it wrote anything');
  child.kill('SIGINT');
  assert.deepEqual([(await exit)[0], readdirSync(folder)], [2, []]);
});
