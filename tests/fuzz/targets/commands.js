// The command line on damaged models, and on damaged files of inputs and rows.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { diff } from '../../../dist/cli/diff.js';
import { inspect } from '../../../dist/cli/inspect.js';
import { run } from '../../../dist/cli/run.js';
import { types } from '../../../dist/cli/types.js';
import { encodeExample } from '../../../dist/io.js';
import { answers, filesOf, fixture } from '../../support/model-files.js';
import { parserTarget } from '../parsers/judge.js';
import { damagedSavedModel, mutateMessageFile, writeFiles } from '../parsers/models.js';
import { mutateBytes, mutateContent } from '../parsers/mutate-bytes.js';
import { mutateBundle, mutateNpy, mutateZip, recordFile } from '../parsers/mutate-containers.js';

export const quickCases = 8;

const SCORING = fixture('../scoring/model');
const ROWS = {
  'rows.csv':
    'fare,rider,city,tolls,stops[0],stops[1]\n12.5,9007199254740993,Zürich,"[1.5, 2]",a,b\n3,,,,,\n-.25,-7.0,=1+1,4,,\n',
  'rows.jsonl':
    '{"fare": 12.5, "rider": "-7", "city": "Zürich", "tolls": [1.5, 2], "stops": ["a", "b"]}\n{"FARE": 3, "city": null}\n',
};

const fileOf = (name, content, { folder }) => join(writeFiles([[name, content]], folder()), name);

/** Gives the path of the damaged model, and of one to compare it with. */
function damagedModel(tools) {
  const { random, folder } = tools;
  if (random.chance(0.7)) return [writeFiles(damagedSavedModel(tools), folder()), fixture('tf2')];
  const files = filesOf(fixture('meta'));
  if (random.chance(0.3)) {
    mutateBundle(files, 'model.ckpt-7', tools);
    return [writeFiles(files, folder()), fixture('meta')].map((path) => join(path, 'model.ckpt-7'));
  }
  const [message, name] = random.pick([
    ['GraphDef', 'graphs/frozen.pb'],
    ['MetaGraphDef', 'meta/model.ckpt-7.meta'],
  ]);
  const { content } = mutateMessageFile(message, readFileSync(fixture(name)), tools);
  return [fileOf(name, content, tools), fixture(name)];
}

async function examine(tools) {
  const { random, attempt } = tools;
  const [path, other] = damagedModel(tools);
  await attempt(() => inspect(path, random.pick([{}, { json: true }, { dot: true }])));
  const inputs = fixture('arrays/x.npz');
  await attempt(
    random.pick([() => types(path, {}), () => diff(path, other, { rtol: 0, atol: 0 }), () => run(path, { inputs })]),
  );
}

function score(tools) {
  const { random, attempt, folder, note } = tools;
  const name = random.pick(['rows.csv', 'rows.csv', 'rows.jsonl', 'rows.tfrecord']);
  const example = encodeExample({ fare: [1.5], rider: [7n], city: ['a'], tolls: [1, 2] });
  const content = ROWS[name]
    ? mutateContent(Buffer.from(ROWS[name]), random)
    : recordFile([example, mutateBytes(example, random)], random);
  const inputs =
    ROWS[name] && random.chance(0.1)
      ? fileOf(`${name}.gz`, mutateBytes(gzipSync(content), random), tools)
      : fileOf(name, content, tools);
  const options = {
    batchSize: 2,
    ...random.pick([{}, {}, { keep: ['city'] }, { decimalComma: true }, { ignore: ['tolls'] }]),
  };
  note(name, content.toString().slice(0, 400), options);
  return attempt(() =>
    run(SCORING, { inputs, output: join(folder(), random.pick(['out.csv', 'out.jsonl'])), ...options }),
  );
}

function call(tools) {
  const { random, attempt, note } = tools;
  const [name, content] = random.pick([
    () => ['x.json', mutateContent(Buffer.from(JSON.stringify({ x: answers.x })), random)],
    () => ['x.jsonl', mutateContent(Buffer.from(answers.x.map((x) => JSON.stringify({ x })).join('\n')), random)],
    () => [
      'x.csv',
      mutateContent(Buffer.from([answers.x[0].map((_, i) => `x[${i}]`), ...answers.x].join('\n')), random),
    ],
    () => ['x.npz', mutateZip(readFileSync(fixture('arrays/x.npz')), random, mutateNpy)],
  ])();
  note(name, content.toString().slice(0, 400));
  const inputs = fileOf(name, content, tools);
  return attempt(() =>
    run(fixture('graphs/frozen.pb'), { inputs, output: `${inputs}.out.${/l$|csv/.test(name) ? 'csv' : 'json'}` }),
  );
}

export const runCase = parserTarget(async (tools) => {
  // The commands tell of their progress.
  const { write } = process.stderr;
  process.stderr.write = () => true;
  try {
    await tools.random.pick([examine, examine, score, score, call])(tools);
  } finally {
    process.stderr.write = write;
  }
});
