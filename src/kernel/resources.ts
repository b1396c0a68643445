import type { Opaque } from '../core/dtype.js';
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { formatSpec } from '../core/shape.js';
import { opaquesOf } from '../core/values.js';
import { VariableCell } from './variable-cell.js';

/** The element of a `resource` tensor: the name of a variable, table or other state, and the store that holds it. */
export class ResourceHandle implements Opaque {
  constructor(
    readonly store: ResourceStore,
    readonly container: string,
    readonly name: string,
  ) {}

  describe(): string {
    return `<resource ${this.container}/${this.name}>`;
  }

  /** Undefined before the resource is created, and after it is deleted. */
  get resource(): object | undefined {
    return this.store.containers.get(this.container)?.get(this.name);
  }

  set resource(resource: object | undefined) {
    const { containers } = this.store;
    if (!containers.has(this.container)) containers.set(this.container, new Map());
    if (resource) containers.get(this.container)!.set(this.name, resource);
    else containers.get(this.container)!.delete(this.name);
  }

  toTensor(): Tensor<'resource'> {
    return Tensor.wrap('resource', [], [this]);
  }
}

/** Named state that lives as long as a session, or as one run. */
export class ResourceStore {
  readonly containers = new Map<string, Map<string, object>>();

  handle(container: string, name: string): ResourceHandle {
    return new ResourceHandle(this, container || 'localhost', name);
  }

  clear(): void {
    this.containers.clear();
  }
}

export function handleOf(tensor: Tensor): ResourceHandle {
  const handle = tensor.dtype === 'resource' ? opaquesOf(tensor)[0] : undefined;
  if (!(handle instanceof ResourceHandle))
    throw invalidArgument(`expected a resource handle, but got ${formatSpec(tensor)}`);
  return handle;
}

/** The variable behind a handle; undefined if there is none yet, or if it is another kind of resource. */
export function findVariable(tensor: Tensor): VariableCell | undefined {
  const { resource } = handleOf(tensor);
  return resource instanceof VariableCell ? resource : undefined;
}
