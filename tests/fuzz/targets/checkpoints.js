// Damaged checkpoints of both versions, with their checksums mended.
import { openCheckpoint } from '../../../dist/index.js';
import { filesOf, fixture } from '../../support/model-files.js';
import { once, parserTarget } from '../parsers/judge.js';
import { mutateContent } from '../parsers/mutate-bytes.js';
import { mutateBundle, mutateTable } from '../parsers/mutate-containers.js';
import { writeFiles } from '../parsers/models.js';

export const weight = 0.5;

const fixtures = once(() => new Map([...filesOf(fixture('checkpoints')), ...filesOf(fixture('meta'))]));

/** Each damages `files`, and gives what to open. */
const DAMAGES = [
  ...['dtypes', 'dtypes', 'sliced', 'sliced'].map((prefix) => (files, tools) => {
    mutateBundle(files, prefix, tools);
    return { keep: `${prefix}.`, open: prefix };
  }),
  ...['dtypes_v1', 'sliced_v1-00000-of-00002', 'sliced_v1-00001-of-00002'].map((name) => (files, tools) => {
    files.set(
      name,
      mutateTable(files.get(name), () => 'SavedTensorSlices', tools),
    );
    return { keep: name.replace(/-.*/, ''), open: name.replace(/-.*/, '-*') };
  }),
  (files, { random }) => {
    files.set('checkpoint', mutateContent(files.get('checkpoint'), random));
    return { keep: '', open: '' };
  },
];

export const runCase = parserTarget(async (tools) => {
  const { random, attempt, folder, note } = tools;
  const all = new Map(fixtures());
  const { keep, open } = random.pick(DAMAGES)(all, tools);
  note(open);
  const files = [...all].filter(([name]) => name.startsWith(keep));
  const reader = await attempt(() => openCheckpoint(`${writeFiles(files, folder())}/${open}`));
  try {
    for (const key of reader?.keys() ?? []) await attempt(() => [reader.spec(key), reader.tensor(key).toJS()]);
  } finally {
    reader?.close();
  }
});
