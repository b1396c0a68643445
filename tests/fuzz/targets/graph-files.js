// Damaged GraphDefs and MetaGraphs, binary and text. The recorded sessions bring control flow, functions and state.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '../../../dist/index.js';
import { filesOf, fixture } from '../../support/model-files.js';
import { decodeTensor } from '../../support/op-cases.js';
import { readRecords } from '../../support/scenarios.js';
import { once, parserTarget } from '../parsers/judge.js';
import { mutateMessageFile, useSession } from '../parsers/models.js';
import { mutateContent } from '../parsers/mutate-bytes.js';

const SESSIONS = fixture('../sessions');
const scenarios = once(() =>
  readdirSync(SESSIONS)
    .sort()
    .map((name) => readRecords(join(SESSIONS, name))),
);
const metaFiles = once(() => filesOf(fixture('meta')));

async function withSession(session, use) {
  try {
    if (session) await use(session);
  } finally {
    session?.close();
  }
}

async function replay(session, steps, { random, attempt }) {
  for (const { feeds: recorded, fetches, targets } of steps
    .filter(({ via }) => !via.startsWith('partial'))
    .slice(0, 8)) {
    const feeds = Object.fromEntries(Object.entries(recorded).map(([name, value]) => [name, decodeTensor(value)]));
    await attempt(() => session[random.chance(0.1) ? 'runAsync' : 'run']({ feeds, fetches, targets }));
  }
}

async function scenario(tools) {
  const { random, attempt, note } = tools;
  const { id, graph: encoded, steps } = random.pick(random.pick([...scenarios(), scenarios()[0], scenarios()[0]]));
  note(id);
  const original = Buffer.from(encoded, 'base64');
  const { content } = mutateMessageFile('GraphDef', original, tools);
  if (random.chance(0.1)) await attempt(() => tf.diffGraphDefs(original, content));
  if (random.chance(0.1)) await attempt(() => tf.Graph.fromGraphDef(original).importGraphDef(content, { prefix: 'p' }));
  const graph = await attempt(() => tf.loadGraph(new Map([['graph.pb', content]])));
  if (!graph) return;
  if (random.chance(0.2)) await attempt(() => graph.operations.map(({ outputs }) => outputs.map(({ shape }) => shape)));
  if (random.chance(0.1)) await attempt(() => graph.toGraphDef());
  await withSession(await attempt(() => new tf.Session(graph)), async (session) => {
    await replay(session, steps, tools);
    if (random.chance(0.3)) await useSession(session, tools);
  });
}

async function frozenText(tools) {
  const content = mutateContent(readFileSync(fixture('graphs/frozen.pbtxt')), tools.random);
  const session = await tools.attempt(async () => new tf.Session(await tf.loadGraph(new Map([['a.pbtxt', content]]))));
  await withSession(session, () => useSession(session, tools));
}

async function metaGraph(tools) {
  const files = new Map(metaFiles());
  const name = 'model.ckpt-7.meta';
  files.set(name, mutateMessageFile('MetaGraphDef', files.get(name), tools).content);
  const session = await tools.attempt(() => tf.loadMetaGraph(files, { checkpoint: 'model.ckpt-7' }));
  await withSession(session, () => useSession(session, tools));
}

export const runCase = parserTarget((tools) =>
  (tools.random.chance(0.85) ? scenario : tools.random.pick([frozenText, metaGraph]))(tools),
);
