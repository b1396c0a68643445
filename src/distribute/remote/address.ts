// Checks how a caller says to reach a server.
import { invalidArgument } from '../../core/status.js';
import { checkOptions } from '../../core/options.js';
import { MAX_DELAY_MS } from '../../platform/event-loop.js';
import type { GrpcAddress } from '../../platform/grpc.js';
import type { ConnectionOptions } from '../../session/target.js';

const DEFAULT_CONNECT_TIMEOUT_MS = 10_000;
const ADDRESS = /^(?:grpc:\/\/)?(?<address>(?:[\w.-]+|\[[\da-f:.]+\]):(?<port>\d{1,5}))\/?$/i;

/** Any value passes here, and is checked by `serverAt`. */
export const connectionOptionTypes = ({ tls }: ConnectionOptions): Record<string, string> => ({
  tls: typeof tls === 'boolean' ? 'boolean' : 'object',
  metadata: 'object',
  connectTimeoutMs: 'number',
});

function checkedTls({ tls }: ConnectionOptions): GrpcAddress['tls'] {
  if (typeof tls !== 'object') return tls ? {} : undefined;
  const pem = (name: 'ca' | 'cert' | 'key'): string => (tls?.[name] instanceof Uint8Array ? 'object' : 'string');
  checkOptions('tls', tls, { ca: pem('ca'), cert: pem('cert'), key: pem('key'), servername: 'string' });
  for (const name of ['ca', 'cert', 'key'] as const) {
    const value = tls[name];
    if (typeof value === 'string' && !value.includes('-----BEGIN'))
      throw invalidArgument(`tls.${name} must be the PEM text itself, not the name of a file`);
  }
  return { ...tls };
}

/** Values are often secrets, so no message quotes one. */
function checkedMetadata({ metadata = {} }: ConnectionOptions): GrpcAddress['metadata'] {
  if (metadata === null || Symbol.iterator in metadata)
    throw invalidArgument("metadata must be an object, such as { authorization: 'Bearer ...' }");
  for (const [name, value] of Object.entries(metadata)) {
    if (!/^[\w.-]+$/.test(name) || /^(grpc-.*|content-type|te|connection|host)$/i.test(name))
      throw invalidArgument(`'${name}' cannot be a name in metadata`);
    if (typeof value !== 'string' || !/^[ -~]*$/.test(value.trim()))
      throw invalidArgument(`metadata '${name}' must be a string of printable ASCII`);
  }
  return Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, value.trim()]));
}

export function serverAt(target: unknown, options: ConnectionOptions): GrpcAddress {
  const { address, port } = (typeof target === 'string' && ADDRESS.exec(target.trim())?.groups) || {};
  if (!Number(port) || !URL.canParse(`http://${address}`))
    throw invalidArgument(`'${String(target)}' is not a server's address; one looks like 'grpc://host:2222'`);
  const { connectTimeoutMs = DEFAULT_CONNECT_TIMEOUT_MS } = options;
  if (!(connectTimeoutMs > 0)) throw invalidArgument(`connectTimeoutMs must be above 0, but is ${connectTimeoutMs}`);
  return {
    address,
    tls: checkedTls(options),
    metadata: checkedMetadata(options),
    connectTimeoutMs: Math.min(connectTimeoutMs, MAX_DELAY_MS),
  };
}
