/** TensorFlow's status codes, without OK. */
export type StatusCode =
  | 'CANCELLED'
  | 'UNKNOWN'
  | 'INVALID_ARGUMENT'
  | 'DEADLINE_EXCEEDED'
  | 'NOT_FOUND'
  | 'ALREADY_EXISTS'
  | 'PERMISSION_DENIED'
  | 'RESOURCE_EXHAUSTED'
  | 'FAILED_PRECONDITION'
  | 'ABORTED'
  | 'OUT_OF_RANGE'
  | 'UNIMPLEMENTED'
  | 'INTERNAL'
  | 'UNAVAILABLE'
  | 'DATA_LOSS'
  | 'UNAUTHENTICATED';

/** Every failure that Millrace reports. */
export class StatusError extends Error {
  override readonly name = 'StatusError';
  readonly code: StatusCode;

  constructor(code: StatusCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

const withCode = (code: StatusCode) => (message: string) => new StatusError(code, message);

export const invalidArgument = withCode('INVALID_ARGUMENT');
export const notFound = withCode('NOT_FOUND');
export const failedPrecondition = withCode('FAILED_PRECONDITION');
export const resourceExhausted = withCode('RESOURCE_EXHAUSTED');
export const outOfRange = withCode('OUT_OF_RANGE');
export const unimplemented = withCode('UNIMPLEMENTED');
export const internal = withCode('INTERNAL');
export const dataLoss = withCode('DATA_LOSS');

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Says where an error happened. One that has no status code gets `otherwise`. */
export function locate(error: unknown, place: string, otherwise: StatusCode = 'INTERNAL'): StatusError {
  const code = error instanceof StatusError ? error.code : otherwise;
  return new StatusError(code, `${place}: ${messageOf(error)}`, { cause: error });
}
