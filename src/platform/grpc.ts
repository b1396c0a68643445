// Unary gRPC calls. This loads on demand, and is bundled by itself with its library, so it imports nothing of ours.
import type { DescMessage, DescMethodUnary, Message } from '@bufbuild/protobuf';
import { Code, ConnectError, type Transport } from '@connectrpc/connect';
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node';
import type { ClientHttp2Stream } from 'node:http2';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type ConnectionOptions } from 'node:tls';

export interface GrpcAddress {
  /** As `host:port`, with an IPv6 host in brackets. */
  readonly address: string;
  readonly tls?: Partial<Readonly<Record<'ca' | 'cert' | 'key', string | Uint8Array> & { servername: string }>>;
  readonly metadata: Readonly<Record<string, string>>;
  readonly connectTimeoutMs: number;
}

export interface GrpcMethod {
  readonly service: string;
  readonly name: string;
  readonly input: DescMessage;
  readonly output: DescMessage;
}

/** The most that protobuf can parse. */
const MAX_MESSAGE_BYTES = 2 ** 31 - 1;
/** HTTP/2's own 64 KB would let only that much arrive in each round trip. */
const WINDOW_BYTES = 2 ** 24;
/** A gRPC server hangs up on a client that pings more often than every five minutes. */
const PING_INTERVAL_MS = 330_000;
/** TCP's probes notice sooner that a machine has gone. */
const TCP_KEEP_ALIVE_MS = 10_000;
/** What a proxy's HTTP status, or a message's size, can mean. Any other fault of the transport is `UNAVAILABLE`. */
const REFUSALS = [Code.Unauthenticated, Code.PermissionDenied, Code.Unimplemented, Code.ResourceExhausted];

/** A failed call, with the number of its gRPC status. */
export interface GrpcFailure extends Error {
  readonly status: number;
}

const failure = (status: Code, message: string, cause: unknown): GrpcFailure =>
  Object.assign(new Error(message, { cause }), { status });

function secureOptionsOf({ servername, ...pem }: NonNullable<GrpcAddress['tls']>, host: string): ConnectionOptions {
  try {
    const secureContext = createSecureContext(pem as ConnectionOptions);
    return { secureContext, servername: servername ?? (isIP(host) ? undefined : host), ALPNProtocols: ['h2'] };
  } catch (error) {
    throw failure(Code.InvalidArgument, `option 'tls': ${(error as Error).message}`, error);
  }
}

function dialer({ address, tls, connectTimeoutMs }: GrpcAddress): () => Socket {
  const colon = address.lastIndexOf(':');
  const place = { host: address.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(address.slice(colon + 1)) };
  const secure = tls && secureOptionsOf(tls, place.host);
  return () => {
    const socket = secure ? connectTls({ ...place, ...secure }) : connect(place);
    const giveUp = (): Socket => socket.destroy(new Error(`no connection within ${connectTimeoutMs} ms`));
    const timer = setTimeout(giveUp, connectTimeoutMs).unref();
    socket.once(secure ? 'secureConnect' : 'connect', () => clearTimeout(timer));
    return socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
  };
}

class Connection extends Http2SessionManager {
  override async request(...args: Parameters<Http2SessionManager['request']>): Promise<ClientHttp2Stream> {
    const stream = await super.request(...args);
    stream.session?.setLocalWindowSize(WINDOW_BYTES);
    return stream;
  }
}

/** Connects on first use, and again after a loss. It never repeats a call, and keeps the process alive only in one. */
export class GrpcChannel {
  readonly #server: GrpcAddress;
  readonly #connection: Connection;
  readonly #transport: Transport;

  constructor(server: GrpcAddress) {
    const baseUrl = `${server.tls ? 'https' : 'http'}://${server.address}`;
    this.#server = server;
    this.#connection = new Connection(
      baseUrl,
      { pingIntervalMs: PING_INTERVAL_MS },
      // The memory is in megabytes. Past it, Node refuses new calls while a large one is still being written.
      { createConnection: dialer(server), settings: { initialWindowSize: WINDOW_BYTES }, maxSessionMemory: 2 ** 16 },
    );
    this.#transport = createGrpcTransport({
      baseUrl,
      sessionManager: this.#connection,
      writeMaxBytes: MAX_MESSAGE_BYTES,
    });
  }

  /** Aborting `signal` cancels the call on the server, and throws the signal's reason. */
  async call(
    { service, ...rest }: GrpcMethod,
    request: Record<string, unknown>,
    signal?: AbortSignal,
  ): Promise<Message> {
    const method = { ...rest, kind: 'rpc', methodKind: 'unary', parent: { typeName: service } } as DescMethodUnary;
    try {
      signal?.throwIfAborted();
      return (await this.#transport.unary(method, signal, undefined, this.#server.metadata, request)).message;
    } catch (error) {
      throw signal?.aborted ? signal.reason : this.#statusOf(ConnectError.from(error));
    }
  }

  #statusOf(error: ConnectError): GrpcFailure {
    const { address } = this.#server;
    if (error.metadata.has('grpc-status') || REFUSALS.includes(error.code))
      return failure(error.code, `${address}: ${error.rawMessage}`, error);
    // Node's messages for these two say nothing of a server.
    const isCutOff = error.code === Code.Canceled || /missing status|Premature close/.test(error.rawMessage);
    const reason = isCutOff ? 'the connection was closed before it answered' : error.rawMessage;
    return failure(Code.Unavailable, `the server at ${address} is unavailable: ${reason}`, error);
  }

  close(): void {
    this.#connection.abort();
  }
}
