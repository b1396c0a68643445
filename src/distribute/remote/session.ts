// Sessions whose graph runs on a TensorFlow cluster. Nothing connects before the first run.
import { completeLimits } from '../../core/limits.js';
import { unimplemented } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { checkOptions } from '../../core/options.js';
import type { Graph } from '../../graph/graph.js';
import { findEndpoints } from '../../graph/prune.js';
import { parseDeviceName } from '../../runtime/devices/name.js';
import { feedNamesOf, feedTensor } from '../../session/feeds.js';
import type { SessionOptions } from '../../session/options.js';
import type { RemoteSession, ResetOptions } from '../../session/target.js';
import { connectionOptionTypes, serverAt } from './address.js';
import { RemoteCallable } from './callable.js';
import { MasterSession, resetContainers } from './master.js';
import { RemotePartialRun } from './partial-run.js';
import { Runner } from './runner.js';

/** A restriction that the server would not keep must not seem to hold. */
function refuseRestrictions({ allow, limits }: SessionOptions): void {
  const [limit] =
    Object.entries(limits ?? {}).find(([name, value]) => name !== 'timeoutMs' && value !== undefined) ?? [];
  const option = allow ? 'allow' : limit && `limits.${limit}`;
  if (option) throw unimplemented(`a TensorFlow server does not enforce ${option}, so it cannot go with a target`);
}

export function openRemoteSession(graph: Graph, options: SessionOptions): RemoteSession {
  refuseRestrictions(options);
  const known = { target: 'string', device: 'string', limits: 'object', allow: 'object' };
  checkOptions('a remote Session', options, { ...known, ...connectionOptionTypes(options) });
  const place = serverAt(options.target, options);
  const { device = '', limits } = options;
  parseDeviceName(device);
  const runner = new Runner(place.address, new MasterSession(place, graph, device), completeLimits(limits).timeoutMs);
  return {
    run: () => runner.refuseToWait(),
    async runAsync(request): Promise<Tensor[]> {
      runner.requireOpen();
      const { feeds = {}, fetches, targets, onMetadata } = request ?? {};
      const names = feedNamesOf(feeds);
      const endpoints = findEndpoints(graph, { feeds: names, fetches, targets });
      const values = endpoints.feeds.map((feed, i) => feedTensor(feed, feeds[names[i]]));
      return runner.run(request, async (master, signal) => {
        await master.prepare(endpoints);
        return master.runStep({ ...endpoints, values, onMetadata }, signal);
      });
    },
    makeCallable(plan): RemoteCallable {
      runner.requireOpen();
      return new RemoteCallable(runner, findEndpoints(graph, plan));
    },
    partialRun(plan): RemotePartialRun {
      runner.requireOpen();
      return new RemotePartialRun(runner, graph, findEndpoints(graph, plan));
    },
    listDevices: () => runner.run({}, (master, signal) => master.listDevices(signal)),
    close: () => void runner.close(),
    closeAsync: () => runner.closeWhenIdle(),
  };
}

export async function resetCluster(options: ResetOptions): Promise<void> {
  checkOptions('Session.reset', options, { target: 'string', containers: 'object', ...connectionOptionTypes(options) });
  const place = serverAt(options.target, options);
  await resetContainers(place, options.containers ?? []);
}
