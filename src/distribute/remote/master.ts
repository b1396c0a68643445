// One session on a server's master service. No call is ever repeated: a step that was cut off may have run.
import { StatusError } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Graph } from '../../graph/graph.js';
import type { Output } from '../../graph/operation.js';
import type { Endpoints } from '../../graph/prune.js';
import type { GrpcAddress } from '../../platform/grpc.js';
import { encodeMessage, type MessageInit } from '../../proto/codec.js';
import type { TensorProto } from '../../proto/generated/messages.js';
import { isSoftPlacement } from '../../runtime/devices/placement.js';
import type { RunOptions } from '../../session/options.js';
import { randomId, Server, statusCodeOf } from './server.js';
import { fromWire, toWire } from './wire.js';

const FULL_TRACE = 3;

export interface Step extends Endpoints, Pick<RunOptions, 'onMetadata'> {
  /** One for each feed. */
  readonly values: readonly Tensor[];
  readonly partialRunHandle?: string;
}

const allToWire = (tensors: readonly Tensor[]): Promise<TensorProto[]> =>
  Promise.all(tensors.map(async (tensor) => toWire(await tensor.toHost())));

const distinctNames = (items: readonly { name: string }[]): string[] => [...new Set(items.map(({ name }) => name))];

const namesOf = ({ feeds, fetches, targets }: Endpoints): Record<'feed' | 'fetch' | 'target', string[]> => ({
  feed: distinctNames(feeds),
  fetch: distinctNames(fetches),
  target: distinctNames(targets),
});

/** A server calls the fetch of a dead tensor `INTERNAL`, where a local session, TensorFlow's too, blames the caller. */
function rethrow(error: StatusError): never {
  const dead =
    error.code === 'INTERNAL' && /The tensor returned for .*;([^;]+);\d+:\d+ was not valid/.exec(error.message);
  if (!dead) throw error;
  throw new StatusError('INVALID_ARGUMENT', `cannot fetch '${dead[1]}': its branch was not taken`, { cause: error });
}

export class MasterSession {
  /** Whether the cluster has ever answered. */
  hasAnswered = false;
  readonly #server: Server;
  readonly #graph: Graph;
  readonly #defaultDevice: string;
  /** A session takes extensions only of the version that it began with. */
  readonly #producer: number;
  readonly #closing = new AbortController();
  #sessionHandle = '';
  #version = 0n;
  #sentOperations = 0;
  #sentFunctions = 0;
  #update: Promise<void> | undefined;

  constructor(place: GrpcAddress, graph: Graph, defaultDevice: string) {
    this.#server = new Server(place);
    this.#graph = graph;
    this.#defaultDevice = defaultDevice;
    this.#producer = graph.producer;
  }

  /** Creates or extends the server's session until it has these nodes. Runs that overlap share that work. */
  async prepare({ feeds, fetches, targets }: Endpoints): Promise<void> {
    const operations = [...[...feeds, ...fetches].map((output) => output.operation), ...targets];
    while (operations.some(({ id }) => id >= this.#sentOperations))
      await (this.#update ??= this.#sendGraph().finally(() => (this.#update = undefined)));
  }

  async #sendGraph(): Promise<void> {
    const { signal } = this.#closing;
    if (!this.#sessionHandle) await this.listDevices(signal);
    const { operations } = this.#graph;
    const library = this.#graph.library.toProto();
    const graphDef: MessageInit<'GraphDef'> = {
      node: operations
        .slice(this.#sentOperations)
        .map(({ def }) => ({ ...def, device: def.device || this.#defaultDevice })),
      library: { function: library.function.slice(this.#sentFunctions), gradient: library.gradient },
      versions: { producer: this.#producer },
    };
    if (this.#sessionHandle) {
      const request = { sessionHandle: this.#sessionHandle, graphDef, currentGraphVersion: this.#version };
      this.#version = (await this.#server.call('ExtendSession', request, signal)).newGraphVersion;
    } else {
      // With its graph optimizer on, TensorFlow demands placeholders that a fed intermediate has cut off.
      const config = {
        allowSoftPlacement: isSoftPlacement(),
        graphOptions: { rewriteOptions: { disableMetaOptimizer: true } },
      };
      const created = await this.#server.call('CreateSession', { graphDef, config }, signal);
      [this.#sessionHandle, this.#version] = [created.sessionHandle, created.graphVersion];
    }
    [this.#sentOperations, this.#sentFunctions] = [operations.length, library.function.length];
  }

  async listDevices(signal: AbortSignal): Promise<string[]> {
    const { localDevice, remoteDevice } = await this.#server.callPromptly('ListDevices', {}, signal);
    this.hasAnswered = true;
    return distinctNames([...localDevice, ...remoteDevice]).sort(new Intl.Collator('en', { numeric: true }).compare);
  }

  async runStep(step: Step, signal: AbortSignal): Promise<Tensor[]> {
    const values = await allToWire(step.values);
    const request = {
      ...namesOf(step),
      ...this.#header(),
      feed: step.feeds.map(({ name }, i) => ({ name, tensor: values[i] })),
      options: step.onMetadata && { traceLevel: FULL_TRACE },
      partialRunHandle: step.partialRunHandle,
      // gRPC's own status would cut a long message short.
      storeErrorsInResponseBody: true,
    };
    const { tensor, metadata, statusCode, statusErrorMessage } = await this.#server.call('RunStep', request, signal);
    if (statusCode)
      rethrow(new StatusError(statusCodeOf(statusCode), `${this.#server.address}: ${statusErrorMessage}`));
    // They come back in any order.
    const byName = new Map(tensor.map((named) => [named.name, named.tensor]));
    const results = step.fetches.map(({ name }) => fromWire(byName.get(name)));
    step.onMetadata?.(encodeMessage('RunMetadata', metadata ?? {}));
    return results;
  }

  async setUpPartialRun(endpoints: Endpoints, signal: AbortSignal): Promise<string> {
    const request = { ...namesOf(endpoints), ...this.#header() };
    return (await this.#server.call('PartialRunSetup', request, signal)).partialRunHandle;
  }

  async makeCallable(endpoints: Endpoints): Promise<bigint> {
    const request = { options: namesOf(endpoints), ...this.#header() };
    return (await this.#server.call('MakeCallable', request)).handle;
  }

  async runCallable(
    handle: bigint,
    fetches: readonly Output[],
    values: readonly Tensor[],
    signal: AbortSignal,
  ): Promise<Tensor[]> {
    const request = { handle, feed: await allToWire(values), ...this.#header() };
    const { fetch } = await this.#server.call('RunCallable', request, signal).catch(rethrow);
    const positions = new Map(distinctNames(fetches).map((name, i) => [name, i]));
    return fetches.map(({ name }) => fromWire(fetch[positions.get(name)!]));
  }

  async releaseCallable(handle: bigint): Promise<void> {
    if (!this.#closing.signal.aborted)
      await this.#server.callPromptly('ReleaseCallable', { sessionHandle: this.#sessionHandle, handle });
  }

  #header(): { sessionHandle: string; requestId: bigint } {
    return { sessionHandle: this.#sessionHandle, requestId: randomId() };
  }

  /** Never fails: a server that is gone has nothing left to free. */
  async close(): Promise<void> {
    this.#closing.abort(new StatusError('CANCELLED', 'the session is closed'));
    const sessionHandle = this.#sessionHandle;
    if (sessionHandle) await this.#server.callPromptly('CloseSession', { sessionHandle }).catch(() => {});
    this.#server.close();
  }
}

export async function resetContainers(place: GrpcAddress, containers: readonly string[]): Promise<void> {
  const server = new Server(place);
  try {
    await server.callPromptly('Reset', { container: [...containers] });
  } finally {
    server.close();
  }
}
