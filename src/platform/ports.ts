import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { locate } from '../core/status.js';

/** A TCP port that was free on the loopback interface a moment ago. */
export async function pickUnusedPort(): Promise<number> {
  const server = createServer();
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
  } catch (error) {
    throw locate(error, 'cannot pick a port', 'UNAVAILABLE');
  }
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
