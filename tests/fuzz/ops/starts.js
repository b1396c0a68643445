// Each case starts from a valid call: one that TensorFlow answered in tests/fixtures/ops/, or else a recipe's.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { findOpDef } from '../../../dist/kernel/registry.js';
import { inputLengths } from '../../../dist/kernel/signature.js';
import { decodeCase } from '../../support/op-cases.js';
import { Program } from './program.js';
import { followRecipe } from './recipes.js';

const FOLDER = new URL('../../fixtures/ops/', import.meta.url);

/** Lines of JSON by op, parsed only when drawn. */
const recorded = new Map();
for (const file of readdirSync(FOLDER).sort()) {
  for (const line of gunzipSync(readFileSync(new URL(file, FOLDER)))
    .toString()
    .split('\n')) {
    const op = /"op":"(\w+)"/.exec(line)?.[1];
    if (!op || line.includes('"error":"')) continue;
    if (!recorded.has(op)) recorded.set(op, []);
    recorded.get(op).push(line);
  }
}

const cases = new Map();

function decoded(line) {
  if (!cases.has(line)) cases.set(line, decodeCase({ ...JSON.parse(line), outputs: undefined }));
  return cases.get(line);
}

export function validProgram(op, random) {
  const program = new Program(op);
  if (recorded.has(op)) {
    const { inputs: given, attrs } = decoded(random.pick(recorded.get(op)));
    const inputs = [...given];
    const args = inputLengths(findOpDef(op), attrs, inputs.length).map((length) => inputs.splice(0, length));
    program.add(op, args, attrs);
  } else followRecipe(program, random);
  return program;
}
