// The tests follow one cluster through its life, in order.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import * as tf from 'millrace';
import { connectToCluster } from 'millrace/distribute';
import { eventually, valuesOf } from '../../support/remote-graphs.js';
import { blockingGraph } from './blocking.js';
import { planCluster } from './tasks.js';

const { spec, ps, worker } = await planCluster();
const LOST = { code: /^(UNAVAILABLE|ABORTED)$/ };
/** A run that hung would end with DEADLINE_EXCEEDED. */
const timeoutMs = 60_000;
const sessions = [];

function open(graph, { target }, options) {
  sessions.push(new tf.Session(graph, { target, limits: { timeoutMs }, ...options }));
  return sessions.at(-1);
}

const countOf = async (session) => (await valuesOf(session.runAsync({ fetches: ['count'] })))[0];

/** Starts a step that bumps the counter and then waits for ever. */
async function startWaiting(session, watcher) {
  await session.runAsync({ targets: ['zero'] });
  const lost = assert.rejects(session.runAsync({ fetches: ['wait'] }), LOST);
  await eventually(async () => (await countOf(watcher)) === 1, 'the step has begun');
  return { lost };
}

after(async () => {
  for (const session of sessions) session.close();
  await Promise.all([ps.kill(), worker.kill()]);
});

test('an absent server or task is UNAVAILABLE, and a session works once it is there', async () => {
  const graph = blockingGraph('absent', { state: '/job:ps', device: '/job:worker' });
  const session = open(graph, worker);
  const absent = { code: 'UNAVAILABLE', message: new RegExp(worker.address) };
  await assert.rejects(session.runAsync({ targets: ['zero'] }), absent);
  await assert.rejects(tf.Session.reset({ target: worker.target }), absent);
  await assert.rejects(connectToCluster(spec), { code: 'UNAVAILABLE' });
  await worker.start();
  const starting = ps.start();
  await assert.rejects(session.runAsync({ targets: ['zero'], timeoutMs: 100 }), absent);
  await starting;
  await eventually(() => session.runAsync({ targets: ['zero'] }).catch(() => false), 'the tasks have met');
  assert.equal(await countOf(session), 0);
});

test('killing and restarting the master loses its step and its tensors, and repeats nothing', async () => {
  const graph = blockingGraph('master', { state: '/job:ps', device: '/job:worker' });
  const [session, idle, watcher] = [open(graph, worker), open(graph, worker), open(graph, ps)];
  const cluster = await connectToCluster(spec, { timeoutMs });
  const kept = tf.tensor(1).copyTo('/job:worker');
  await Promise.all([kept.toHost(), idle.runAsync({ targets: ['zero'] })]);
  const { lost } = await startWaiting(session, watcher);
  const types = { component_types: ['float32'] };
  const [never] = tf.withDevice('/job:worker', () =>
    tf.executeOp('QueueDequeueV2', tf.executeOp('FIFOQueueV2', [], types), types),
  );
  const alsoLost = assert.rejects(never.toHost(), LOST);
  await worker.kill();
  await Promise.all([lost, alsoLost]);
  await assert.rejects(session.runAsync({ targets: ['bump'] }), { code: 'UNAVAILABLE' });
  await assert.rejects(kept.toHost(), { code: 'UNAVAILABLE' });

  await worker.start();
  for (const earlier of [session, idle])
    await assert.rejects(earlier.runAsync({ targets: ['bump'] }), { code: 'ABORTED' });
  await assert.rejects(kept.toHost(), { code: 'ABORTED' });
  await cluster.closeAsync();
  assert.equal(await countOf(open(graph, worker)), 1);
});

test('killing and restarting another task loses the steps that need it', async () => {
  const graph = blockingGraph('other', { state: '/job:worker', device: '/job:ps' });
  const [session, watcher] = [open(graph, worker), open(graph, worker)];
  const { lost } = await startWaiting(session, watcher);
  await ps.kill();
  await lost;
  await assert.rejects(session.runAsync({ fetches: ['size'] }), LOST);
  await assert.rejects(open(graph, worker, { connectTimeoutMs: 500 }).runAsync({ fetches: ['size'] }), LOST);
  await ps.start();
  await assert.rejects(session.runAsync({ fetches: ['size'] }), LOST);
  assert.equal(await countOf(watcher), 1);
});
