// A stand-in for TensorFlow's server on loopback, which answers with Millrace's own sessions and ops.
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { statusCodeOf } from '../../dist/distribute/remote/server.js';
import { fromWire, toWire } from '../../dist/distribute/remote/wire.js';
import { GraphFunction } from '../../dist/graph/to-function.js';
import { executeOp, Graph, Session, StatusError } from '../../dist/index.js';
import { attrsFromProto } from '../../dist/proto/attr-proto.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { shapeToProto } from '../../dist/proto/tensor-proto.js';

export const FAKE_DEVICE = '/job:fake/replica:0/task:0/device:CPU:0';
const numberOf = (code) => [...Array(17).keys()].findLast((number) => statusCodeOf(number) === code);
const planOf = ({ feed, fetch, target }) => ({ feeds: feed, fetches: fetch, targets: target });

function stateOf(map, key) {
  if (!map.has(key)) throw new StatusError('ABORTED', `${key} is not found`);
  return map.get(key);
}

function masterService(state) {
  let handles = 0;
  const keep = (value, handle = String(++handles)) => (state.set(handle, value), handle);
  function extend(graph, { node, library }) {
    graph.library.add(library.function);
    graph.insert(
      node.map((def) => ({ def })),
      graph.producer,
      () => {},
    );
  }
  return {
    ListDevices: () => ({ localDevice: [{ name: FAKE_DEVICE }] }),
    CreateSession: ({ graphDef }) => ({ sessionHandle: keep(new Session(Graph.fromProto(graphDef))) }),
    ExtendSession({ sessionHandle, graphDef, currentGraphVersion }) {
      extend(stateOf(state, sessionHandle).graph, graphDef);
      return { newGraphVersion: currentGraphVersion + 1n };
    },
    RunStep({ sessionHandle, partialRunHandle, feed, fetch, target }) {
      const runner = stateOf(state, partialRunHandle || sessionHandle);
      const feeds = Object.fromEntries(feed.map(({ name, tensor }) => [name, fromWire(tensor)]));
      try {
        const results = runner.run({ feeds, fetches: fetch, targets: target });
        return { tensor: results.map((result, i) => ({ name: fetch[i], tensor: toWire(result) })).reverse() };
      } catch ({ code, message }) {
        return { statusCode: numberOf(code), statusErrorMessage: message };
      }
    },
    PartialRunSetup: (request) => ({
      partialRunHandle: keep(stateOf(state, request.sessionHandle).partialRun(planOf(request))),
    }),
    MakeCallable: ({ sessionHandle, options }) => ({
      handle: BigInt(keep(stateOf(state, sessionHandle).makeCallable(planOf(options)))),
    }),
    RunCallable: ({ handle, feed }) => ({ fetch: stateOf(state, String(handle)).run(feed.map(fromWire)).map(toWire) }),
    ReleaseCallable: ({ handle }) => void state.delete(String(handle)),
    CloseSession: ({ sessionHandle }) => void state.delete(sessionHandle),
    Reset: () => state.clear(),
  };
}

function eagerService(state) {
  const functions = new Map();
  const keyOf = ({ opId, outputNum }) => `${opId}:${outputNum}`;
  const items = {
    registerFunction: ({ functionDef }) =>
      void functions.set(functionDef.signature.name, new GraphFunction([functionDef])),
    handleToDecref(handle, tensors) {
      if (!tensors.delete(keyOf(handle))) throw new StatusError('INVALID_ARGUMENT', 'no such handle');
    },
    operation({ id, name, opInputs, attrs }, tensors) {
      const inputs = opInputs.map(({ item }) =>
        item.case === 'tensor' ? fromWire(item.value) : stateOf(tensors, keyOf(item.value)),
      );
      const values = { ...attrsFromProto(attrs) };
      if (values.f) values.f = functions.get(values.f.name);
      const outputs = executeOp(name, inputs, values);
      if (id === -1n) return { tensor: outputs.map(toWire) };
      outputs.forEach((output, outputNum) => tensors.set(keyOf({ opId: id, outputNum }), output));
      return { shape: outputs.map(({ shape }) => shapeToProto(shape)) };
    },
  };
  return {
    Eager_CreateContext({ contextId }) {
      state.set(contextId, new Map());
      return { deviceAttributes: [{ name: FAKE_DEVICE }] };
    },
    Eager_Enqueue({ contextId, queue }) {
      const tensors = stateOf(state, contextId);
      return { queueResponse: queue.map(({ item }) => items[item.case](item.value, tensors) ?? {}) };
    },
    Eager_CloseContext: ({ contextId }) => void state.delete(contextId),
  };
}

/**
 * Listens until the test `t` ends. `state` holds its sessions, callables and contexts, and `calls` what it was asked.
 * A test may replace any of `methods`; one is given the request and its stream, and may never answer.
 */
export async function fakeTensorFlow(t) {
  const [state, calls, connections] = [new Map(), [], new Set()];
  const methods = { ...masterService(state), ...eagerService(state) };
  const server = createServer().on('session', (connection) => connections.add(connection));
  server.on('stream', async (stream, headers) => {
    stream.on('error', () => {});
    const method = headers[':path']
      .replace('/tensorflow.MasterService/', '')
      .replace('/tensorflow.eager.EagerService/', 'Eager_');
    const start = { ':status': 200, 'content-type': 'application/grpc' };
    try {
      const request = decodeMessage(
        `${method}Request`,
        (await buffer(stream.iterator({ destroyOnReturn: false }))).subarray(5),
      );
      calls.push({ method, request, headers });
      const bytes = encodeMessage(`${method}Response`, (await methods[method](request, stream)) ?? {});
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(bytes.length, 1);
      stream.respond(start, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(Buffer.concat([prefix, bytes]));
    } catch ({ code, message }) {
      const status = { 'grpc-status': numberOf(code), 'grpc-message': encodeURIComponent(message) };
      if (!stream.destroyed && !stream.headersSent) stream.respond({ ...start, ...status }, { endStream: true });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${server.address().port}`;
  const hangUp = () => connections.forEach((connection) => connection.destroy());
  const stop = () => [server.close(), hangUp()];
  t.after(stop);
  const requests = (name) => calls.filter(({ method }) => method === name).map(({ request }) => request);
  return { address, target: `grpc://${address}`, state, calls, requests, methods, hangUp, stop };
}

/** Makes a method hang. `reached` settles when it is called, and `cancelled` when the client gives the call up. */
export function hang(server, method) {
  const answer = server.methods[method];
  const reached = new Promise((resolve) => {
    server.methods[method] = (_, stream) => {
      server.methods[method] = answer;
      resolve(stream);
      return new Promise(() => {});
    };
  });
  return { reached, cancelled: reached.then((stream) => new Promise((resolve) => stream.on('close', resolve))) };
}
