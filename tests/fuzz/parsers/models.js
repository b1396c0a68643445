// The project's small models with some damage, and all that a caller may then do with them.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { toText } from '@bufbuild/protobuf/txtpb';
import * as tf from '../../../dist/index.js';
import { schemaOf } from '../../../dist/proto/codec.js';
import { filesOf, fixture } from '../../support/model-files.js';
import { once } from './judge.js';
import { mutateContent, mutateText } from './mutate-bytes.js';
import { mutateBundle } from './mutate-containers.js';
import { mutatedMessage, mutateEncoded } from './mutate-message.js';

const NAMES = ['composite', 'file_ops', 'keras3', 'no_signature', 'tf1', 'tf2', '../scoring/model'];
const savedModels = once(() => NAMES.map((name) => [name, filesOf(fixture(name))]));

/** Binary, or at times text. */
export function mutateMessageFile(name, bytes, tools) {
  const { random } = tools;
  if (random.chance(0.92)) return { content: mutateEncoded(name, bytes, tools), isText: false };
  const text = toText(schemaOf(name), mutatedMessage(name, bytes, tools));
  return { content: Buffer.from(random.chance(0.7) ? mutateText(text, random) : text), isText: true };
}

export function damagedSavedModel(tools) {
  const { random, note } = tools;
  const [name, original] = random.pick(savedModels());
  const files = new Map(original);
  note(name);
  if (random.chance(0.1)) {
    mutateBundle(files, 'variables/variables', tools);
  } else if (random.chance(0.05)) {
    const path = random.pick([...files.keys()]);
    if (random.chance(0.2)) files.delete(path);
    else files.set(path, mutateContent(files.get(path), random));
  } else {
    const { content, isText } = mutateMessageFile('SavedModel', files.get('saved_model.pb'), tools);
    files.delete('saved_model.pb');
    files.set(isText ? 'saved_model.pbtxt' : 'saved_model.pb', content);
  }
  return files;
}

export function writeFiles(files, folder) {
  for (const [name, content] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A tensor that fits, where a small one does. */
export function sampleOf({ dtype, shape }) {
  const sizes = (shape ?? []).slice(0, 6).map((size) => (size < 0 ? 2 : Math.min(size, 8)));
  return dtype === 'string' ? tf.fill(sizes, '') : tf.ones(sizes, { dtype });
}

const ARGUMENTS = [[], [1], [[1, 2]], [[[1, 2, 3]]], [[[1, 2]]], [['a']], [[1, 2], true], [{ x: [1] }]];

export async function useSavedModel(model, { random, attempt, folder }) {
  for (const signature of Object.values(model.signatures)) {
    const inputs = () =>
      Object.fromEntries(Object.entries(signature.inputs).map(([key, spec]) => [key, sampleOf(spec)]));
    await attempt(() => [signature.features, signature.variables]);
    await attempt(() => [signature(inputs())]);
    if (random.chance(0.2)) await attempt(() => signature.runAsync(inputs()));
    if (random.chance(0.15)) await attempt(() => differentiate(signature, inputs()));
  }
  for (const variable of (await attempt(() => model.variables)) ?? []) await attempt(() => variable.read().elements);
  for (const call of (await attempt(() => Object.values(model.functions))) ?? []) {
    for (const args of ARGUMENTS) await attempt(() => [call(...args)]);
  }
  if (random.chance(0.15)) await attempt(() => model.save(join(folder(), 'saved')));
}

function differentiate(signature, inputs) {
  const tape = new tf.GradientTape();
  const outputs = Object.values(tape.record(() => signature(inputs))).filter(({ dtype }) => dtype === 'float32');
  return (
    outputs.length &&
    tape.gradient(
      outputs[0],
      signature.variables.filter(({ dtype }) => dtype === 'float32'),
    )
  );
}

/** Runs some of its nodes, with every placeholder fed. */
export async function useSession(session, { random, attempt }) {
  const { operations } = session.graph;
  const feeds = Object.create(null);
  for (const operation of operations.filter(({ type }) => type === 'Placeholder'))
    await attempt(() => (feeds[operation.name] = sampleOf(operation.outputs[0])));
  for (const { name } of [...random.shuffled(operations).slice(0, 4), ...operations.slice(-1)])
    await attempt(() => session.run({ feeds, [random.pick(['fetches', 'targets'])]: [name] }));
}
