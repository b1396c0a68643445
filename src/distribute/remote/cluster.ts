// Makes the devices of a TensorFlow cluster available to eager ops.
import { invalidArgument } from '../../core/status.js';
import { checkOptions } from '../../core/options.js';
import { checkedTimeout } from '../../session/options.js';
import type { ConnectionOptions } from '../../session/target.js';
import { connectionOptionTypes, serverAt } from './address.js';
import { ClusterConnection, type TaskPlace } from './connection.js';

/** The addresses of each job's tasks, as in `{ worker: ['host:2222'] }`, or by their indices. */
export type ClusterSpec = Readonly<Record<string, readonly string[] | Readonly<Record<number, string>>>>;

export interface ClusterOptions extends ConnectionOptions {
  /** The longest that a server may take over one request of queued ops. By default there is no limit. */
  readonly timeoutMs?: number;
}

export interface Cluster extends Disposable {
  /** The full names of its devices. */
  readonly devices: readonly string[];
  /** Removes the devices and frees their tensors. Queued ops are `CANCELLED`. Closing twice is harmless. */
  close(): void;
  /** Lets queued ops finish, and then closes. It fails if a stateful op did, and no `toHost()` has said so. */
  closeAsync(): Promise<void>;
}

const isObject = (value: unknown): boolean => typeof value === 'object' && value !== null;

function tasksOf(spec: ClusterSpec, options: ClusterOptions): TaskPlace[] {
  const malformed = (): never => {
    throw invalidArgument("a cluster lists the addresses of each job's tasks, as in { worker: ['host:2222'] }");
  };
  if (!isObject(spec)) malformed();
  const tasks = Object.entries(spec).flatMap(([job, addresses]) => {
    if (!isObject(addresses)) malformed();
    if (!/^[a-zA-Z]\w*$/.test(job) || job === 'localhost') throw invalidArgument(`'${job}' cannot name a remote job`);
    return Object.entries(addresses).map(([task, address]) => {
      if (!/^(0|[1-9]\d*)$/.test(task)) malformed();
      return { job, task, server: serverAt(address, options) };
    });
  });
  return tasks.length ? tasks : malformed();
}

/**
 * Adds the devices of running TensorFlow servers to `listDevices`. Ops placed on them queue and return at once, and
 * their results stay there until `toHost()`.
 */
export async function connectToCluster(spec: ClusterSpec, options: ClusterOptions = {}): Promise<Cluster> {
  checkOptions('connectToCluster', options, { timeoutMs: 'number', ...connectionOptionTypes(options ?? {}) });
  const [tasks, timeoutMs] = [tasksOf(spec, options), checkedTimeout(options.timeoutMs)];
  return ClusterConnection.open(tasks, timeoutMs);
}
