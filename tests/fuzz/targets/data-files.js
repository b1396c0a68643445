// Damaged archives, NumPy files and files of records.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { decodeNpy } from '../../../dist/formats/npy.js';
import { decodeNpz } from '../../../dist/formats/npz.js';
import { loadSavedModel } from '../../../dist/index.js';
import { decodeExample, encodeExample, readRecords } from '../../../dist/io.js';
import { filesOf, fixture } from '../../support/model-files.js';
import { once, parserTarget } from '../parsers/judge.js';
import { mutateBytes } from '../parsers/mutate-bytes.js';
import { mutateNpy, mutateTarGz, mutateZip, recordFile } from '../parsers/mutate-containers.js';

export const weight = 0.5;

const read = (name) => readFileSync(fixture(name));
const zipped = once(() => Buffer.from(zipSync(Object.fromEntries(filesOf(fixture('tf1'))), { mtime: '2020-01-01' })));
const FEATURES = { fare: 'float32', rider: 'int64', city: 'string' };

function written(content, { folder }) {
  const path = join(folder(), 'file');
  writeFileSync(path, content);
  return path;
}

const load = (archive, tools) => tools.attempt(async () => (await loadSavedModel(written(archive, tools))).close());

async function records(tools) {
  const { random, attempt } = tools;
  const example = encodeExample({ fare: [1.5, 2], rider: [-7n, 300n], city: ['Zürich', ''] }, FEATURES);
  const path = written(
    recordFile([example, mutateBytes(example, random), mutateBytes(example, random)], random),
    tools,
  );
  await attempt(async () => {
    for await (const record of readRecords(path))
      await attempt(() => decodeExample(record, random.pick([FEATURES, undefined])));
  });
}

function arrays({ random, attempt }) {
  const archive = mutateZip(read(`arrays/${random.pick(['kinds', 'kinds', 'x', 'zip64'])}.npz`), random, mutateNpy);
  return attempt(() => decodeNpz(archive));
}

const KINDS = [
  records,
  records,
  arrays,
  arrays,
  arrays,
  ({ random, attempt }) =>
    attempt(() => decodeNpy(mutateNpy(read(`arrays/${random.pick(['dates', 'objects', 'structured'])}.npy`), random))),
  (tools) => load(mutateZip(zipped(), tools.random), tools),
  (tools) =>
    load(mutateTarGz(read(`archives/${tools.random.pick(['gnu', 'pax', 'ustar'])}.tar.gz`), tools.random), tools),
];

export const runCase = parserTarget((tools) => tools.random.pick(KINDS)(tools));
