import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const readText = (...path) => readFileSync(join(...path), 'utf8');

const INTRODUCTION = `These files hold the signatures of ops and the descriptors of protocol buffers that were generated from TensorFlow,
which is copyright The TensorFlow Authors, under the Apache License 2.0. That licence is in this package's LICENSE.

They also include the following packages.`;

/** Writes the licences of the packages that esbuild has put into a bundle. */
export function writeNotices(output, metafile) {
  const borrowed = Object.keys(metafile.inputs).filter((path) => path.includes('node_modules/'));
  const folders = new Set(borrowed.map((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)[0]));
  const licences = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(readText(folder, 'package.json'));
    const texts = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map((file) => readText(folder, file))].join('\n\n');
  });
  const headers = new Set(borrowed.flatMap((path) => /^\/\/ Copyright.*\n(\/\/.*\n)*/.exec(readText(path))?.[0] ?? []));
  writeFileSync(join(output, 'NOTICES.txt'), [INTRODUCTION, ...licences, ...headers].join('\n\n'));
}
