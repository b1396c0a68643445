// The master and eager services of one TensorFlow server. Their methods are in no descriptor, only their messages.
import { StatusError, type StatusCode } from '../../core/status.js';
import type { GrpcAddress, GrpcChannel, GrpcFailure } from '../../platform/grpc.js';
import { schemaOf, type MessageInit } from '../../proto/codec.js';
import type { Messages } from '../../proto/generated/messages.js';
import { silence, within } from './deadline.js';

type MethodOf<Name> = Name extends `${infer Method}Request` ? Method : never;
/** Those of the eager service start with `Eager_`. */
export type Method = MethodOf<keyof Messages>;
export type Request<M extends Method> = MessageInit<`${M}Request`>;
export type Response<M extends Method> = Messages[`${M}Response`];

// prettier-ignore
const CODES_BY_NUMBER: readonly (StatusCode | undefined)[] = [
  undefined, 'CANCELLED', 'UNKNOWN', 'INVALID_ARGUMENT', 'DEADLINE_EXCEEDED', 'NOT_FOUND', 'ALREADY_EXISTS',
  'PERMISSION_DENIED', 'RESOURCE_EXHAUSTED', 'FAILED_PRECONDITION', 'ABORTED', 'OUT_OF_RANGE', 'UNIMPLEMENTED',
  'INTERNAL', 'UNAVAILABLE', 'DATA_LOSS', 'UNAUTHENTICATED',
];

export const statusCodeOf = (number: number): StatusCode => CODES_BY_NUMBER[number] ?? 'UNKNOWN';

/** A server refuses an id that it has seen lately, from any client. Zero would turn that check off. */
export const randomId = (): bigint => (crypto.getRandomValues(new BigUint64Array(1))[0] >> 1n) | 1n;

export class Server {
  readonly address: string;
  readonly #place: GrpcAddress;
  #channel: GrpcChannel | undefined;

  constructor(place: GrpcAddress) {
    this.address = place.address;
    this.#place = place;
  }

  async call<M extends Method>(method: M, request: Request<M>, signal?: AbortSignal): Promise<Response<M>> {
    const name = method.replace('Eager_', '');
    const service = name === method ? 'tensorflow.MasterService' : 'tensorflow.eager.EagerService';
    const [input, output] = [schemaOf(`${method as Method}Request`), schemaOf(`${method as Method}Response`)];
    const { GrpcChannel } = await import('../../platform/grpc.js');
    try {
      this.#channel ??= new GrpcChannel(this.#place);
      return (await this.#channel.call({ service, name, input, output }, request, signal)) as Response<M>;
    } catch (error) {
      if (error instanceof StatusError) throw error;
      const { status, message, cause } = error as GrpcFailure;
      throw new StatusError(statusCodeOf(status), message, { cause });
    }
  }

  /** For a call that a healthy cluster answers at once. A master waits for ever for a task that is absent. */
  callPromptly<M extends Method>(method: M, request: Request<M>, signal?: AbortSignal): Promise<Response<M>> {
    const timeoutMs = this.#place.connectTimeoutMs;
    const late = (): StatusError => silence(this.address, timeoutMs);
    return within({ timeoutMs, late, signals: [signal] }, (bounded) => this.call(method, request, bounded));
  }

  close(): void {
    this.#channel?.close();
  }
}
