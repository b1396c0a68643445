import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { disk } from '../../dist/platform/disk.js';
import { MemoryFiles } from '../../dist/platform/memory-files.js';
import { folderOf } from '../../dist/platform/paths.js';
import { copyOf, filesOf, fixture, scratch, scratchFile, status } from '../support/model-files.js';
import { REPLACES_OPEN_FILES } from '../support/platform.js';

const DENIED = status('PERMISSION_DENIED', /allow\.(read|write)/);

test('the disk and a Map behave alike', REPLACES_OPEN_FILES, () => {
  const folder = disk.resolve(scratch());
  for (const files of [disk, new MemoryFiles(folder, new Map())]) {
    const at = (name) => `${folder}/${name}`;
    files.writeFile(at('a/b'), [Uint8Array.of(1), Uint8Array.of(2, 3)]);
    const open = files.open(at('a/./b'));
    files.writeFile(at('a/b'), Uint8Array.of(9));
    const target = new Uint8Array(2);
    open.readInto(target, 1);
    assert.deepEqual([open.size, ...target], [3, 2, 3]);
    assert.throws(() => open.readInto(target, 2), status('DATA_LOSS', /truncated/));
    open.close();
    assert.throws(() => open.readInto(target, 0), status('FAILED_PRECONDITION', /closed/));

    files.rename(at('a/b'), at('a/c'));
    assert.deepEqual(
      [files.list(folder), files.list(at('a')), files.readFile(at('a/c'))],
      [['a'], ['c'], Uint8Array.of(9)],
    );
    assert.deepEqual(
      ['a', 'a/c', 'a/b', 'a/c/d'].map((name) => files.kindOf(at(name))),
      ['folder', 'file', undefined, undefined],
    );
    assert.throws(() => files.readFile(at('a')), status('FAILED_PRECONDITION'));
    files.remove(at('a/c'));
    assert.throws(() => files.readFile(at('a/c')), status('NOT_FOUND', /a\/c is missing/));
  }
});

test('the folder of a file at a root is that root, on a Windows drive too', () => {
  assert.deepEqual(['/a', '/a/b', 'C:/a', 'C:/', 'C:/a/b', 'a'].map(folderOf), ['/', '/a', 'C:/', 'C:/', 'C:/a', '.']);
});

test('a write that fails leaves the old file, and nothing else', () => {
  const path = scratchFile('kept', 'old');
  function* parts() {
    yield Uint8Array.of(1);
    throw Object.assign(new Error(), { code: 'ENOSPC' });
  }
  assert.throws(() => disk.writeFile(path, parts()), status('RESOURCE_EXHAUSTED', /kept: the disk is full/));
  assert.deepEqual([readFileSync(path, 'utf8'), readdirSync(dirname(path))], ['old', ['kept']]);
});

test('a shard that is cut after loading fails the call', async () => {
  const folder = copyOf('tf2');
  const model = await tf.loadSavedModel(folder);
  truncateSync(join(folder, 'variables/variables.data-00000-of-00001'));
  assert.throws(() => model.signatures.weights(), status('DATA_LOSS'));
});

test("by default a model's ops read only its folder, and write nothing", async () => {
  const folder = copyOf('file_ops');
  const outside = `${folder}-private`;
  writeFileSync(outside, 'private');
  writeFileSync(join(folder, 'own'), 'own');
  symlinkSync(outside, join(folder, 'link'));
  const { read, write } = (await tf.loadSavedModel(folder)).signatures;
  assert.equal(read({ path: join(folder, 'own') }).contents.toJS(), 'own');
  for (const path of [outside, `${folder}/../model-private`, join(folder, 'link'), `${outside}-absent`])
    assert.throws(() => read({ path }), DENIED);
  assert.throws(() => write({ path: join(folder, 'own'), contents: '' }), DENIED);
  const inMemory = await tf.loadSavedModel(filesOf(fixture('file_ops')));
  assert.throws(() => inMemory.signatures.read({ path: outside }), DENIED);
});

test('allow widens that, but not through links', async () => {
  const [readable, writable] = [dirname(scratchFile('note', 'hello')), scratch()];
  symlinkSync(readable, join(writable, 'link'));
  const { read, write } = (
    await tf.loadSavedModel(fixture('file_ops'), { allow: { read: [readable], write: [writable] } })
  ).signatures;
  assert.equal(read({ path: join(readable, 'note') }).contents.toJS(), 'hello');
  const { path } = write({ path: join(writable, 'new/file'), contents: 'written' });
  assert.equal(read({ path }).contents.toJS(), 'written');
  for (const path of [join(readable, 'note'), join(writable, 'link/note'), join(writable, 'link/new/file')]) {
    assert.throws(() => write({ path, contents: '' }), DENIED);
  }
  assert.deepEqual(readdirSync(readable), ['note']);
});

test("a model whose files are links into a download cache loads; an asset's link to elsewhere does not", async () => {
  const root = scratch();
  mkdirSync(join(root, 'blobs'));
  [...filesOf(fixture('tf2'))].forEach(([name, bytes], i) => {
    writeFileSync(join(root, `blobs/${i}`), bytes);
    mkdirSync(dirname(join(root, 'snapshot', name)), { recursive: true });
    symlinkSync(join(root, `blobs/${i}`), join(root, 'snapshot', name));
  });
  const lookUp = async (options) =>
    (await tf.loadSavedModel(join(root, 'snapshot'), options)).signatures.lookup({ words: ['elm'] }).ids.toJS();
  assert.deepEqual(await lookUp(), [2n]);

  const elsewhere = scratchFile('words', 'elm\n');
  rmSync(join(root, 'snapshot/assets/words.txt'));
  symlinkSync(elsewhere, join(root, 'snapshot/assets/words.txt'));
  await assert.rejects(lookUp(), DENIED);
  assert.deepEqual(await lookUp({ allow: { read: [elsewhere] } }), [0n]);
});

test('a session reads no file unless allowed, even by a constant name, and reads it anew in each run', async () => {
  const path = scratchFile('note', 'one');
  const value = `attr { key: "value" value { tensor { dtype: DT_STRING string_val: ${JSON.stringify(path)} } } }`;
  const text = `node { name: "path" op: "Const" attr { key: "dtype" value { type: DT_STRING } } ${value} }
    node { name: "read" op: "ReadFile" input: "path" }`;
  const graph = await tf.loadGraph(scratchFile('graph.pbtxt', text));
  assert.throws(() => new tf.Session(graph).run({ fetches: ['read'] }), DENIED);
  const session = new tf.Session(graph, { allow: { read: [path] } });
  assert.equal(session.run({ fetches: ['read'] })[0].toJS(), 'one');
  writeFileSync(path, 'two');
  assert.equal(session.run({ fetches: ['read'] })[0].toJS(), 'two');
});
