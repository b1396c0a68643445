// A worker's side of computing an op.
import { charge, Meter } from '../../core/meter.js';
import { messageOf, StatusError } from '../../core/status.js';
import { finish } from '../../core/task.js';
import type { Tensor } from '../../core/tensor.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { STATELESS } from '../../kernel/compose.js';
import { findOpDef } from '../../kernel/registry.js';
import type { WorkerPort } from '../../platform/worker-api.js';
import { buffersOf, packAll, READY, unpackAll, type OpReply, type OpRequest } from './wire.js';

function answer({ type, attrs, inputs, limits, usedBytes }: OpRequest): OpReply {
  try {
    const [op, tensors] = [new BoundOp(findOpDef(type)!, attrs), finish(unpackAll(inputs))];
    const startMs = performance.now();
    const outputs = new Meter(limits).during(() => {
      charge(usedBytes);
      return op.compute(tensors, STATELESS) as Tensor[];
    });
    const ms = performance.now() - startMs;
    return { outputs: finish(packAll(outputs)), ms };
  } catch (error) {
    return { code: error instanceof StatusError ? error.code : 'INTERNAL', message: messageOf(error) };
  }
}

export function serveOps(parent: WorkerPort): void {
  parent.onMessage((request: OpRequest) => {
    const reply = answer(request);
    parent.post(reply, 'outputs' in reply ? buffersOf(reply.outputs) : []);
  });
  parent.post(READY);
}
