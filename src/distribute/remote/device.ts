// A device of another process. Its ops return at once, with the shapes that inference gives.
import { isFullyDefined, sizeOf } from '../../core/shape.js';
import { invalidArgument, locate, type StatusError } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { calleesOf } from '../../eager/calls.js';
import { BoundOp } from '../../kernel/bound-op.js';
import { inferOutputs } from '../../kernel/shapes.js';
import { attrsToProto } from '../../proto/attr-proto.js';
import type { Eager_QueueResponse, TensorProto } from '../../proto/generated/messages.js';
import { shapeFromProto } from '../../proto/tensor-proto.js';
import { Device, isInHostMemory } from '../../runtime/devices/device.js';
import { clusterClosed, type QueueItem } from './eager-context.js';
import { bytesIn, Handle } from './handle.js';
import { Arrival, RemoteStorage, shapeInputFor } from './storage.js';
import type { TaskQueue } from './task-queue.js';
import { toWire } from './wire.js';

export interface ClusterState {
  isClosed: boolean;
  /** The failure of a stateful op. Later results may lack its effect, so the next `toHost()` throws it. */
  unreported?: StatusError;
}

/** An op of this id answers with its results, and keeps none. */
const ANSWER_WITH_RESULTS = -1n;
/** Stateful only in what they read. */
const HARMLESS_OPS = new Set([
  'ReadVariableOp',
  'ResourceGather',
  'ResourceGatherNd',
  'VariableShape',
  'VarIsInitializedOp',
]);

/** Errors that name their op already. */
const passedOn = new WeakSet<object>();

type Operand = RemoteStorage | Arrival | Tensor;

export class RemoteDevice extends Device {
  readonly #sentFunctions = new WeakSet<object>();

  constructor(
    name: string,
    /** What its server calls it. */
    readonly serverName: string,
    private readonly queue: TaskQueue,
    readonly cluster: ClusterState,
  ) {
    super(name);
  }

  copy(tensor: Tensor): Tensor {
    return this.compute(BoundOp.of('Identity', [tensor.dtype]), [tensor])[0];
  }

  override compute(op: BoundOp, inputs: readonly Tensor[]): Tensor[] {
    if (this.cluster.isClosed) throw clusterClosed();
    const handles = inferOutputs(op, inputs.map(shapeInputFor)).map(
      (known, i) => new Handle(this.queue, op.outputs[i].dtype, known),
    );
    const operands = inputs.map((input, i) => this.#operandOf(input, i));
    const arrivals = operands.flatMap((operand) => (operand instanceof Arrival ? operand.settled : []));
    const functions = calleesOf(op).flatMap(({ definitions }) => definitions);
    const hasEffects = functions.length > 0 || (Boolean(op.def.stateful) && !HARMLESS_OPS.has(op.type));
    this.queue.add({
      hasEffects,
      outputCount: handles.length,
      bytes: operands.reduce((sum, item) => sum + (item instanceof Tensor ? bytesIn(item.dtype, item.size) : 0), 0),
      ready: arrivals.length ? Promise.all(arrivals) : undefined,
      items: (opId) => {
        handles.forEach((handle, outputNum) => (handle.id = { opId, outputNum }));
        const unsent = functions.filter((definition) => !this.#sentFunctions.has(definition)).reverse();
        return [
          ...unsent.map((functionDef): QueueItem => ({ item: { case: 'registerFunction', value: { functionDef } } })),
          this.#itemOf(op, operands, opId),
        ];
      },
      succeed: ({ shape }: Eager_QueueResponse) => {
        for (const definition of functions) this.#sentFunctions.add(definition);
        handles.forEach((handle, i) => handle.arrive(shapeFromProto(shape[i])!));
      },
      fail: (cause) => {
        // An op whose input failed passes that error on as it is, or a long chain would make a long message.
        const error = passedOn.has(cause as object)
          ? (cause as StatusError)
          : locate(cause, `${op.type} on ${this.name}`);
        passedOn.add(error);
        for (const handle of handles) handle.error = error;
        if (hasEffects) this.cluster.unreported ??= error;
      },
    });
    return handles.map((handle) => {
      const [{ dtype, known }, storage] = [handle, new RemoteStorage(this, handle)];
      return isFullyDefined(known.shape)
        ? Tensor.wrap(dtype, [...known.shape], storage)
        : Tensor.composite(dtype, null, storage);
    });
  }

  /** The value of one of this device's tensors, once the ops before have run. */
  fetch(storage: RemoteStorage): Promise<TensorProto> {
    const { dtype, known } = storage.handle;
    return new Promise((resolve, reject) => {
      if (this.cluster.isClosed) throw clusterClosed();
      this.queue.add({
        hasEffects: false,
        outputCount: 0,
        // So that several large answers do not make one that is too large.
        bytes: isFullyDefined(known.shape) ? bytesIn(dtype, sizeOf(known.shape)) : Infinity,
        items: () => [this.#itemOf(BoundOp.of('Identity', [dtype]), [storage], ANSWER_WITH_RESULTS)],
        succeed: ({ tensor }) => (storage.handle.error ? reject(storage.handle.error) : resolve(tensor[0])),
        fail: reject,
      });
    });
  }

  #operandOf(tensor: Tensor, index: number): Operand {
    const { storage } = tensor;
    if (storage instanceof RemoteStorage && storage.handle.queue === this.queue) return storage;
    if (tensor.dtype === 'resource')
      throw invalidArgument(`input ${index} is a resource of ${tensor.backingDevice}, which ${this.name} cannot use`);
    return isInHostMemory(tensor) ? tensor : new Arrival(tensor);
  }

  #itemOf(op: BoundOp, operands: readonly Operand[], id: bigint): QueueItem {
    const opInputs = operands.map((operand) =>
      operand instanceof RemoteStorage
        ? ({ item: { case: 'remoteHandle', value: operand.reference } } as const)
        : ({ item: { case: 'tensor', value: operand instanceof Arrival ? operand.take() : toWire(operand) } } as const),
    );
    const attrs = attrsToProto(op.attrs, op.def.attrs);
    return { item: { case: 'operation', value: { id, name: op.type, opInputs, attrs, device: this.serverName } } };
  }
}
