// Run by refusals.test.js. Every file that a model aims at here is a decoy in a temporary folder.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { zipSync } from 'fflate';
import * as tf from '../../dist/index.js';
import { add, placeholder } from '../support/graphs.js';
import { addY, modelOf, tarOf, X_TO_Y } from '../support/hostile-files.js';
import { answers, assertNear, copyOf, filesOf, fixture, scratch, scratchFile, status } from '../support/model-files.js';

const denied = status('PERMISSION_DENIED', /allow\.(read|write)/);
const INT = { dtype: 'int32' };
const SHARD = 'variables/variables.data-00000-of-00001';

function link(target, path) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(path, { recursive: true, force: true });
  fs.symlinkSync(target, path);
}

/** `model/` and `out/`, each with a link to `private/`, which holds a text file and a checkpoint. */
function setting() {
  const top = scratch();
  const [home, out, decoys] = ['model', 'out', 'model-private'].map((name) => join(top, name));
  fs.mkdirSync(decoys);
  fs.writeFileSync(join(decoys, 'secret'), 'decoy\n');
  tf.executeOp('SaveV2', [join(decoys, 'secret'), ['w'], [''], tf.tensor(1)]);
  for (const folder of [home, out]) link(decoys, join(folder, 'door'));
  const waysFrom = (folder) => [`${decoys}/secret`, `${folder}/../model-private/secret`, `${folder}/door/secret`];
  return { home, out, decoys, waysFrom };
}

async function runIn(home, build, allow) {
  const graph = new tf.Graph();
  build(graph);
  const { session } = await tf.loadSavedModel(modelOf(graph, {}, home), { allow });
  session.run({ targets: ['y'] });
}

const READERS = {
  ReadFile: (graph, path) => addY(graph, 'ReadFile', [path]),
  MatchingFiles: (graph, path) => addY(graph, 'MatchingFiles', [`${path}*`]),
  RestoreV2: (graph, path) => addY(graph, 'RestoreV2', [path, ['w'], ['']], { dtypes: ['float32'] }),
  Restore: (graph, path) => addY(graph, 'Restore', [path, 'w'], { dt: 'float32' }),
  RestoreSlice: (graph, path) => addY(graph, 'RestoreSlice', [path, 'w', ''], { dt: 'float32' }),
  InitializeTableFromTextFileV2(graph, path) {
    const table = add(graph, 'HashTableV2', [], { key_dtype: 'string', value_dtype: 'int64' });
    addY(graph, 'InitializeTableFromTextFileV2', [table, path], { key_index: -2, value_index: -1 });
  },
};

const WRITERS = {
  WriteFile: (graph, path) => addY(graph, 'WriteFile', [path, 'text']),
  PrintV2: (graph, path) => addY(graph, 'PrintV2', ['text'], { output_stream: `file://${path}` }),
  Save: (graph, path) => addY(graph, 'Save', [path, ['w'], 2]),
  SaveSlices: (graph, path) => addY(graph, 'SaveSlices', [path, ['w'], [''], 2]),
  SaveV2: (graph, path) => addY(graph, 'SaveV2', [path, ['w'], [''], 2]),
};

test('ops read outside the folder only where allow.read says', async () => {
  const { home, decoys, waysFrom } = setting();
  for (const [name, read] of Object.entries(READERS)) {
    for (const path of waysFrom(home)) {
      const build = (graph) => read(graph, path);
      await assert.rejects(runIn(home, build), denied, `${name} of ${path}`);
      await runIn(home, build, { read: [decoys] });
    }
  }
});

test('ops write only where allow.write says', async () => {
  const { home, out, decoys, waysFrom } = setting();
  const before = filesOf(decoys);
  const allow = { read: [decoys], write: [out] };
  for (const [name, write] of Object.entries(WRITERS)) {
    const writeTo = (path) => runIn(home, (graph) => write(graph, path), allow);
    for (const path of [...waysFrom(out), join(home, 'own')]) await assert.rejects(writeTo(path), denied, name);
    await writeTo(join(out, name));
    link(join(decoys, 'new'), join(out, 'dangling'));
    await writeTo(join(out, 'dangling'));
  }
  const merge = (from, to) => runIn(home, (graph) => addY(graph, 'MergeV2Checkpoints', [[from], to]), allow);
  for (const path of waysFrom(out)) {
    await assert.rejects(merge(join(out, 'SaveV2'), path), denied);
    await assert.rejects(merge(path, join(out, 'taken')), denied);
  }
  assert.deepEqual(filesOf(decoys), before);
  await runIn(home, (graph) => WRITERS.PrintV2(graph, join(out, 'PrintV2')), allow);
  assert.equal(fs.readFileSync(join(out, 'PrintV2'), 'utf8'), 'text\ntext\n');
});

test('a tape, a trace and constant folding give no way out', async () => {
  const { home, decoys } = setting();
  // MatchingFiles is not marked as stateful.
  for (const type of ['ReadFile', 'MatchingFiles']) {
    const graph = new tf.Graph();
    const text = add(graph, 'Reshape', [add(graph, type, [tf.tensor(join(decoys, 'secret'))]), tf.tensor([], INT)]);
    const length = add(graph, 'Cast', [add(graph, 'StringLength', [text])], { DstT: 'float32' });
    addY(graph, 'Mul', [placeholder(graph, 'x'), length]);
    assert.equal(graph.evaluateConstant(text), null);
    const { f } = (await tf.loadSavedModel(modelOf(graph, X_TO_Y, home))).signatures;
    const [x, tape] = [tf.tensor(1), new tf.GradientTape()];
    tape.watch(x);
    assert.throws(() => tape.record(() => f({ x })), denied);
    assert.throws(() => tf.trace({ x: { dtype: 'float32', shape: [] } }, f)({ x }), denied);
    await assert.rejects(f.runAsync({ x }), denied);
  }
});

test('a link that leads nowhere makes no folder outside', async () => {
  const { home, out, decoys } = setting();
  link(join(decoys, 'new'), join(out, 'dangling'));
  for (const write of Object.values(WRITERS)) {
    const build = (graph) => write(graph, join(out, 'dangling/file'));
    await assert.rejects(runIn(home, build, { write: [out] }), tf.StatusError);
  }
  assert.equal(fs.existsSync(join(decoys, 'new')), false);
});

test('a save copies no file that a link among the assets leads out to', async () => {
  const home = copyOf('keras3');
  link(scratchFile('secret', 'decoy'), join(home, 'assets.extra/link'));
  const copy = join(scratch(), 'copy');
  await assert.rejects((await tf.loadSavedModel(home)).save(copy), denied);
  assert.equal(fs.existsSync(copy), false);
});

test('the name of an asset cannot lead out', async () => {
  const { home, decoys } = setting();
  link(join(decoys, 'secret'), join(home, 'assets/link'));
  const graph = new tf.Graph();
  placeholder(graph, 'path', 'string');
  for (const filename of ['../../model-private/secret', join(decoys, 'secret'), 'link', '../door/secret']) {
    modelOf(graph, { assetFileDef: [{ filename, tensorInfo: { encoding: { case: 'name', value: 'path:0' } } }] }, home);
    await assert.rejects(tf.loadSavedModel(home), denied, filename);
  }
});

test("a link cannot lend a model another's weights", async () => {
  const other = copyOf('keras3');
  for (const name of ['variables', SHARD]) {
    const home = copyOf('keras3');
    link(join(other, name), join(home, name));
    await assert.rejects(tf.loadSavedModel(home), denied);
    (await tf.loadSavedModel(home, { allow: { read: [other] } })).close();
    if (name === SHARD) await assert.rejects(tf.openCheckpoint(home), denied);
  }
});

test('a checkpoint file names only what lies beside it', async () => {
  const { home, decoys } = setting();
  for (const path of [join(decoys, 'secret'), '../model-private/secret', 'door/secret']) {
    fs.writeFileSync(join(home, 'checkpoint'), `model_checkpoint_path: ${JSON.stringify(path)}`);
    await assert.rejects(tf.openCheckpoint(home), status('NOT_FOUND', /model\/secret/));
  }
});

/** A model of links, whose files lie where `placeOf` says. */
function cached(name, placeOf) {
  const top = scratch();
  [...filesOf(fixture(name))].forEach(([file, bytes], i) => {
    const real = join(top, placeOf(file, i));
    fs.mkdirSync(dirname(real), { recursive: true });
    fs.writeFileSync(real, bytes);
    link(real, join(top, 'snapshot', file));
  });
  return join(top, 'snapshot');
}

test('a model of links into a cache loads, and reaches nothing more there', async () => {
  for (const placeOf of [(_, i) => `blobs/${i}`, (file) => `blobs/${file}`]) {
    const home = cached('tf2', placeOf);
    const model = await tf.loadSavedModel(home);
    assert.deepEqual(model.signatures.lookup({ words: ['elm'] }).ids.toJS(), [2n]);
    await model.save(join(scratch(), 'copy'));
    (await tf.openCheckpoint(home)).close();
    const blobs = join(home, '../blobs');
    link(blobs, join(home, 'door'));
    link(scratchFile('secret', 'decoy'), join(home, 'far'));
    const neighbour = join(blobs, fs.readdirSync(blobs)[0]);
    for (const path of [neighbour, join(home, 'far')])
      await assert.rejects(
        runIn(home, (graph) => READERS.ReadFile(graph, path)),
        denied,
      );
    await assert.rejects(
      runIn(home, (graph) => READERS.MatchingFiles(graph, `${home}/door/`)),
      denied,
    );
  }
  (
    await tf.loadMetaGraph(
      cached('meta', (_, i) => `blobs/${i}`),
      { checkpoint: cached('meta', (_, i) => `b/${i}`) },
    )
  ).close();
});

test('the folders around a model are never its own', async () => {
  await assert.rejects(tf.loadSavedModel(cached('tf2', (_, i) => `${i}`)), denied);
  const around = copyOf('keras3');
  link('..', join(around, 'download/1'));
  await assert.rejects(tf.loadSavedModel(join(around, 'download')), status('PERMISSION_DENIED', /link/));
});

test('the entries and links of an archive stay inside it', async () => {
  const files = [...filesOf(fixture('keras3'))];
  const decoy = scratchFile('secret', 'decoy');
  const load = (bytes) => tf.loadSavedModel(scratchFile('download', bytes));
  const leadsOut = status('PERMISSION_DENIED', /leads out/);
  for (const name of ['../x', 'a/../../x', '..\\x', '/x', 'C:\\x']) {
    await assert.rejects(load(tarOf([...files, [name, 'x']])), leadsOut, name);
    await assert.rejects(load(zipSync({ ...Object.fromEntries(files), [name]: Uint8Array.of(1) })), leadsOut, name);
  }
  for (const target of [decoy, '../../secret']) {
    for (const kind of '12') await assert.rejects(load(tarOf([...files, ['assets/x', target, kind]])), leadsOut);
    await assert.rejects(load(zipSync({ x: [Buffer.from(target), { os: 3, attrs: 0o120777 << 16 }] })), leadsOut);
  }
  const linked = files.flatMap(([name, bytes], i) => [
    [`.blobs/${i}`, bytes],
    i % 2 ? [name, `.blobs/${i}`, '1'] : [name, `${name.includes('/') ? '../' : ''}.blobs/${i}`, '2'],
  ]);
  const model = await load(tarOf([...linked, ['circle', 'circle', '2']]));
  assertNear(model.signatures.serve({ x: answers.x }).y.toJS(), answers.keras3);
});

test('a pipe is refused, not waited for', { skip: process.platform === 'win32' }, async () => {
  const irregular = status('FAILED_PRECONDITION', /not a regular file/);
  const home = scratch();
  const pipe = join(home, 'pipe');
  execFileSync('mkfifo', [pipe]);
  for (const use of [READERS.ReadFile, READERS.Restore, WRITERS.WriteFile, WRITERS.PrintV2])
    await assert.rejects(
      runIn(home, (graph) => use(graph, pipe), { write: [home] }),
      irregular,
    );
  for (const name of ['saved_model.pb', SHARD]) {
    const folder = copyOf('keras3');
    fs.rmSync(join(folder, name));
    execFileSync('mkfifo', [join(folder, name)]);
    await assert.rejects(tf.loadSavedModel(folder), irregular);
  }
});

test('the command line keeps the sandbox, and widens it on request', () => {
  const { home, out, decoys } = setting();
  const graph = new tf.Graph();
  addY(graph, 'WriteFile', [join(out, 'copy'), add(graph, 'ReadFile', [tf.tensor(join(decoys, 'secret'))])]);
  const cli = fileURLToPath(new URL('../../dist/bundle/cli.js', import.meta.url));
  const command = [cli, 'run', modelOf(graph, {}, home), '--target', 'y', '--allow-read', decoys];
  const run = (...flags) => spawnSync(process.execPath, [...command, ...flags], { encoding: 'utf8' });
  assert.match(run().stderr, /may not write.*PERMISSION_DENIED/);
  assert.equal(run('--allow-write', out).status, 0);
  assert.equal(fs.readFileSync(join(out, 'copy'), 'utf8'), 'decoy\n');
});
