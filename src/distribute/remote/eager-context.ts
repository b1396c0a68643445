// One context on a server's eager service. It holds this client's tensors, and runs each request's items in order.
import { StatusError } from '../../core/status.js';
import type { GrpcAddress } from '../../platform/grpc.js';
import type { MessageInit } from '../../proto/codec.js';
import type { Eager_QueueResponse } from '../../proto/generated/messages.js';
import { isSoftPlacement } from '../../runtime/devices/placement.js';
import { within } from './deadline.js';
import { randomId, Server } from './server.js';

export type QueueItem = MessageInit<'Eager_QueueItem'>;

/** A server frees the context of a client that has been silent for this long, as one that crashed is. */
const KEEP_ALIVE_SECONDS = 600;

export const clusterClosed = (): StatusError => new StatusError('CANCELLED', 'the connection to the cluster is closed');

export class EagerContext {
  readonly #server: Server;
  readonly #timeoutMs: number | undefined;
  readonly #contextId = randomId();
  readonly #closing = new AbortController();
  #created: Promise<unknown> | undefined;
  #keepAlive: NodeJS.Timeout | undefined;

  constructor(place: GrpcAddress, timeoutMs: number | undefined) {
    this.#server = new Server(place);
    this.#timeoutMs = timeoutMs;
  }

  /** Gives the names of the server's devices. */
  async create(): Promise<string[]> {
    const contextId = this.#contextId;
    // Given a cluster, a server would refuse any port for itself but its own, and so any proxy.
    const serverDef = { protocol: 'grpc', defaultSessionConfig: { allowSoftPlacement: isSoftPlacement() } };
    const request = { contextId, serverDef, keepAliveSecs: BigInt(KEEP_ALIVE_SECONDS) };
    const created = this.#server.callPromptly('Eager_CreateContext', request);
    this.#created = created;
    const { deviceAttributes } = await created;
    // The next op reports a server that is gone.
    const touch = (): unknown => this.#server.callPromptly('Eager_KeepAlive', { contextId }).catch(() => {});
    if (!this.#closing.signal.aborted) this.#keepAlive = setInterval(touch, (KEEP_ALIVE_SECONDS * 1000) / 10).unref();
    return deviceAttributes.map(({ name }) => name);
  }

  /** The server stops at the first item that fails, and does not say which that was. */
  async enqueue(queue: QueueItem[]): Promise<Eager_QueueResponse[]> {
    const [{ address }, timeoutMs] = [this.#server, this.#timeoutMs];
    const late = (): StatusError => new StatusError('DEADLINE_EXCEEDED', `${address} took more than ${timeoutMs} ms`);
    const { queueResponse } = await within({ timeoutMs, late, signals: [this.#closing.signal] }, (signal) =>
      this.#server.call('Eager_Enqueue', { contextId: this.#contextId, queue }, signal),
    );
    return queueResponse;
  }

  /** Never fails: a server that is gone has nothing left to free. */
  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(clusterClosed());
    clearInterval(this.#keepAlive);
    await this.#created
      ?.then(() => this.#server.callPromptly('Eager_CloseContext', { contextId: this.#contextId }))
      .catch(() => {});
    this.#server.close();
  }
}
