// A device of another process. Its ops return at once, with the shapes that inference gives.
import type { Elements } from '../../core/dtype.js';
import { isFullyDefined, sizeOf, type Shape } from '../../core/shape.js';
import { failedPrecondition, invalidArgument, locate, type StatusError } from '../../core/status.js';
import { DeviceStorage } from '../../core/storage.js';
import { Tensor } from '../../core/tensor.js';
import { calleesOf } from '../../eager/calls.js';
import { BoundOp } from '../../kernel/bound-op.js';
import type { ShapeInput } from '../../kernel/definition.js';
import { inferOutputs, shapeInputOf } from '../../kernel/shapes.js';
import { attrsToProto } from '../../proto/attr-proto.js';
import type { Eager_QueueResponse, TensorProto } from '../../proto/generated/messages.js';
import { shapeFromProto } from '../../proto/tensor-proto.js';
import { Device, isInHostMemory } from '../../runtime/devices/device.js';
import { clusterClosed, type QueueItem } from './eager-context.js';
import { bytesIn, Handle } from './handle.js';
import type { HandleId, TaskQueue } from './task-queue.js';
import { fromWire, toWire } from './wire.js';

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
const collected = new FinalizationRegistry<Handle>((handle) => handle.drop());

class RemoteStorage extends DeviceStorage<RemoteDevice> {
  constructor(
    device: RemoteDevice,
    readonly handle: Handle,
  ) {
    super(device);
    collected.register(this, handle);
  }

  read(): never {
    throw failedPrecondition(`a ${this.handle.dtype} tensor is on ${this.device.name}: read it with await toHost()`);
  }

  override lateShape(): Shape {
    const { known, error } = this.handle;
    if (isFullyDefined(known.shape)) return known.shape;
    throw error ?? failedPrecondition(`only ${this.device.name} will know this tensor's shape: await toHost() first`);
  }

  override async download(): Promise<Elements> {
    const { cluster } = this.device;
    const [outcome] = await Promise.allSettled([this.device.fetch(this)]);
    const { unreported } = cluster;
    cluster.unreported = undefined;
    if (unreported) throw unreported;
    if (outcome.status === 'rejected') throw outcome.reason;
    return fromWire(outcome.value).elements;
  }

  /** Throws if its op has failed. */
  get id(): HandleId {
    if (this.handle.error) throw this.handle.error;
    return this.handle.id!;
  }
}

function shapeInputFor(tensor: Tensor): ShapeInput {
  const { dtype, storage } = tensor;
  if (!(storage instanceof RemoteStorage))
    return shapeInputOf(isInHostMemory(tensor) ? tensor : { dtype, shape: tensor.shape });
  const { shape, handleData } = storage.handle.known;
  return Object.assign(shapeInputOf({ dtype, shape }), { handleData });
}

/** Bytes that are still on their way from another device. */
class Arrival {
  readonly settled: Promise<unknown>;
  take!: () => TensorProto;

  constructor(tensor: Tensor) {
    const { storage } = tensor;
    const bytes = storage instanceof RemoteStorage ? storage.device.fetch(storage) : tensor.toHost().then(toWire);
    this.settled = bytes.then(
      (proto) => (this.take = () => proto),
      (error: unknown) =>
        (this.take = () => {
          throw error;
        }),
    );
  }
}

type Operand = RemoteStorage | Arrival | Tensor;

export class RemoteDevice extends Device {
  readonly #sentFunctions = new WeakSet<object>();

  constructor(
    name: string,
    private readonly serverName: string,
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
        ? ({ item: { case: 'remoteHandle', value: operand.id } } as const)
        : ({ item: { case: 'tensor', value: operand instanceof Arrival ? operand.take() : toWire(operand) } } as const),
    );
    const attrs = attrsToProto(op.attrs, op.def.attrs);
    return { item: { case: 'operation', value: { id, name: op.type, opInputs, attrs, device: this.serverName } } };
  }
}
