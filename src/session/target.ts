// What a session with a `target` hands its work to. The layer that speaks to servers fills this in.
import type { Graph } from '../graph/graph.js';
import type { RunPlan } from '../graph/prune.js';
import type { Callable } from './callable.js';
import type { SessionOptions } from './options.js';
import type { PartialRun } from './partial-run.js';
import type { Session } from './session.js';

/** For a TLS proxy in front of a server. Certificates and keys are PEM. */
export interface TlsOptions {
  /** The authorities to trust, in place of Node's. */
  readonly ca?: string | Uint8Array;
  /** This client's certificate and key. */
  readonly cert?: string | Uint8Array;
  readonly key?: string | Uint8Array;
  /** The name that the certificate must have, if not the address's host. */
  readonly servername?: string;
}

/** How to reach a TensorFlow server. */
export interface ConnectionOptions {
  /** `true` encrypts, and trusts Node's authorities. */
  readonly tls?: boolean | TlsOptions;
  /** Headers for every call, such as `authorization`. */
  readonly metadata?: Readonly<Record<string, string>>;
  /** How long to wait for the cluster's first answer before it is `UNAVAILABLE`. The default is 10,000. */
  readonly connectTimeoutMs?: number;
}

export interface TargetOptions extends ConnectionOptions {
  /** A TensorFlow server, as in `grpc://host:2222`. By default the graph runs in this process. */
  readonly target?: string;
}

export interface ResetOptions extends TargetOptions {
  /** By default, a server clears its default container. */
  readonly containers?: readonly string[];
}

/** @internal */
export interface RemoteSession extends Pick<Session, 'run' | 'runAsync' | 'listDevices' | 'close' | 'closeAsync'> {
  makeCallable(plan: RunPlan): Pick<Callable, keyof Callable>;
  partialRun(plan: RunPlan): Pick<PartialRun, keyof PartialRun>;
}

/** @internal */
export const remoteTargets = {} as {
  open(graph: Graph, options: SessionOptions): RemoteSession;
  reset(options: ResetOptions): Promise<void>;
};

/** @internal */
export const isRemote = ({ target }: TargetOptions): boolean => target !== undefined && target !== '';
