import type { Opaque } from '../core/dtype.js';
import { SerializedHandle } from '../core/elements.js';
import { formatShape, formatSpec, type TensorSpec } from '../core/shape.js';
import { invalidArgument, notFound, type StatusError } from '../core/status.js';
import { HOST_DEVICE } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import { opaquesOf } from '../core/values.js';
import { decodeMessage, encodeMessage } from '../proto/codec.js';
import { dtypeFromProto, dtypeToProto, shapeFromProto, shapeToProto } from '../proto/tensor-proto.js';
import { stateChanges, VariableCell } from './variable-cell.js';

/** Each kind of resource has names of its own. The values are `maybe_type_name` in a serialized handle. */
const TYPE_NAMES = {
  variable: 'N10tensorflow3VarE',
  'reference variable': 'N10tensorflow9LegacyVarE',
  'temporary variable': 'N10tensorflow19TemporaryVariableOp6TmpVarE',
  table: 'N10tensorflow6lookup15LookupInterfaceE',
  'tensor array': 'N10tensorflow11TensorArrayE',
  stack: 'N10tensorflow5StackE',
} as const;

export type ResourceKind = keyof typeof TYPE_NAMES;

/** The `shared_name` that asks for a new resource on each run. */
export const ANONYMOUS_NAME = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';
const DEFAULT_CONTAINER = 'localhost';

/** The element of a `resource` tensor: the name of a variable, table or other state, and the store that holds it. */
export class ResourceHandle implements Opaque {
  readonly #key: string;

  constructor(
    readonly store: ResourceStore,
    readonly container: string,
    readonly name: string,
    readonly kind: ResourceKind = 'variable',
    /** What the resource was declared to hold. */
    readonly specs: readonly TensorSpec[] = [],
  ) {
    this.#key = `${kind}:${name}`;
  }

  describe(): string {
    return `<resource ${this.container}/${this.name}>`;
  }

  /** A `ResourceHandleProto`. */
  serialize(): Uint8Array {
    return encodeMessage('ResourceHandleProto', {
      device: HOST_DEVICE,
      container: this.container,
      name: this.name,
      maybeTypeName: TYPE_NAMES[this.kind],
      dtypesAndShapes: this.specs.map(({ dtype, shape }) => ({
        dtype: dtypeToProto(dtype),
        shape: shapeToProto(shape),
      })),
    });
  }

  /** Undefined before the resource is created, and after it is deleted. */
  get resource(): object | undefined {
    return this.store.containers.get(this.container)?.get(this.#key);
  }

  set resource(resource: object | undefined) {
    const { containers } = this.store;
    stateChanges.count++;
    if (!containers.has(this.container)) containers.set(this.container, new Map());
    if (resource) containers.get(this.container)!.set(this.#key, resource);
    else containers.get(this.container)!.delete(this.#key);
  }

  /** The resource, which must exist and be of `kind`. An op that gives its own code gives it for either fault. */
  require<T extends object>(kind: ResourceKind, fault?: (message: string) => StatusError): T {
    this.checkKind(kind, fault);
    const { resource } = this;
    if (!resource)
      throw (fault ?? notFound)(`${kind} '${this.name}' does not exist: it was never initialized, or was deleted`);
    return resource as T;
  }

  checkKind(kind: ResourceKind, fault = invalidArgument): void {
    if (kind !== this.kind) throw fault(`'${this.name}' is a ${this.kind}, not a ${kind}`);
  }

  held(): unknown {
    return this.store;
  }

  toTensor(): Tensor<'resource'> {
    return Tensor.wrap('resource', [], [this]);
  }
}

let anonymousCount = 0;
/** Anonymous handles whose bytes someone may bring back. */
const exported = new Map<string, WeakRef<ResourceHandle>>();
const forgetExported = new FinalizationRegistry((name: string) => exported.delete(name));

/** Owns its resource, which is collected with it. */
export class AnonymousHandle extends ResourceHandle {
  constructor(kind: ResourceKind, specs?: readonly TensorSpec[], label = '') {
    super(new ResourceStore(), 'Anonymous', `${label || 'resource'}/${anonymousCount++}`, kind, specs);
  }

  override serialize(): Uint8Array {
    if (!exported.has(this.name)) forgetExported.register(this, this.name);
    exported.set(this.name, new WeakRef(this));
    return super.serialize();
  }
}

/** Named state that lives as long as a session, or as one run. */
export class ResourceStore {
  readonly containers = new Map<string, Map<string, object>>();

  handle(container: string, name: string, kind?: ResourceKind, specs?: readonly TensorSpec[]): ResourceHandle {
    return new ResourceHandle(this, container || DEFAULT_CONTAINER, name, kind, specs);
  }

  /** The handle that a serialized `ResourceHandleProto` names in this store. */
  parseHandle(bytes: Uint8Array): ResourceHandle {
    const { container, name, maybeTypeName, dtypesAndShapes } = decodeMessage('ResourceHandleProto', bytes);
    const anonymous = container === 'Anonymous' ? exported.get(name)?.deref() : undefined;
    const kind = (Object.keys(TYPE_NAMES) as ResourceKind[]).find((key) => TYPE_NAMES[key] === maybeTypeName);
    const specs = dtypesAndShapes.map((spec) => ({
      dtype: dtypeFromProto(spec.dtype),
      shape: shapeFromProto(spec.shape),
    }));
    return anonymous ?? this.handle(container, name, kind, specs);
  }

  /** Turns a fed handle that was made from bytes into a handle of this store. Other tensors pass unchanged. */
  bind(tensor: Tensor): Tensor {
    if (tensor.dtype !== 'resource') return tensor;
    if (tensor.shape.length) {
      throw invalidArgument(`a resource handle must be a scalar, but has shape ${formatShape(tensor.shape)}`);
    }
    return opaquesOf(tensor)[0] instanceof SerializedHandle ? handleOf(tensor, this).toTensor() : tensor;
  }

  held(): unknown {
    return this.containers;
  }

  clear(): void {
    if (this.containers.size) stateChanges.count++;
    this.containers.clear();
  }
}

/** The handle in a `resource` tensor. One that was made from bytes is looked up in `store`. */
export function handleOf(tensor: Tensor, store?: ResourceStore): ResourceHandle {
  const handle = tensor.dtype === 'resource' ? opaquesOf(tensor)[0] : undefined;
  if (handle instanceof ResourceHandle) return handle;
  if (handle instanceof SerializedHandle && store) return store.parseHandle(handle.serialize());
  throw invalidArgument(`expected a resource handle, but got ${handle?.describe() ?? formatSpec(tensor)}`);
}

/** The variable behind a handle; undefined if there is none yet, or if it is another kind of resource. */
export function findVariable(tensor: Tensor): VariableCell | undefined {
  const { resource } = handleOf(tensor);
  return resource instanceof VariableCell ? resource : undefined;
}
