import type { DType, Elements } from '../core/dtype.js';
import { formatShape, isCompatible, isFullyDefined, sameShape, withRank } from '../core/shape.js';
import type { PartialShape, Shape } from '../core/shape.js';
import { internal, invalidArgument, notFound, outOfRange, StatusError } from '../core/status.js';
import type { Task } from '../core/task.js';
import { Tensor } from '../core/tensor.js';
import type { FileSystem } from '../platform/file-system.js';
import type { Attrs } from '../proto/op-def.js';
import type { BoundOp } from './bound-op.js';
import type { Reference, Value } from './definition.js';
import { handleOf, ResourceStore, type ResourceHandle } from './resources.js';
import { copyOf, dereferenced, NoValue, VariableCell } from './variable-cell.js';
import { VariableLock } from './variable-lock.js';
import { VariableView } from './variable-view.js';
import { addVariants, zerosLikeVariant, type AddTensors, type ZerosLikeTensor } from './variants.js';

/** What one run gives its kernels. */
export interface Environment {
  /** State that outlives the run. */
  readonly resources: ResourceStore;
  /** State that ends with the run: tensor arrays, stacks and temporary variables. */
  readonly stepResources: ResourceStore;
  readonly files: FileSystem;
  /** Names the call, loop frame and iteration that is running now. */
  readonly frameKey: string;
  /** Tells a graph's run from the one before. An eager op has none. */
  readonly runNumber?: number;
  /** Throws once the run is past its deadline, or cancelled. */
  checkDeadline(): void;
  /** Whether the run is asynchronous: it is left between pieces of work, and can wait for a promise. */
  readonly canWait?: boolean;
  /** When the run is late, as `performance.now()`. */
  readonly deadline?: number;
  /** Where it can wait: computes a pure op, in a worker if that takes long. */
  computeAside?(op: BoundOp, inputs: readonly Tensor[]): readonly Tensor[] | Task<readonly Tensor[]> | undefined;
}

function checkAssignedShape(cell: VariableCell, value: Tensor): void {
  const shape = cell.isInitialized ? cell.peek().shape : cell.declaredShape;
  if (isCompatible(shape, value.shape)) return;
  throw invalidArgument(
    `variable '${cell.name}' has shape ${formatShape(shape)}, but the value has shape ${formatShape(value.shape)}`,
  );
}

/** What a kernel can see and do, apart from reading its inputs. Numbers are indices of its flat inputs. */
export class KernelContext<A = Attrs> {
  readonly attrs: A;
  /** @internal */
  locks: VariableLock[] | undefined;
  #views: VariableView[] | undefined;
  #ownStep: ResourceStore | undefined;

  /** @internal */
  constructor(
    /** @internal */
    readonly op: BoundOp,
    /**
     * The inputs as they arrived, with references still references.
     * @internal
     */
    readonly values: readonly Value[],
    /** @internal */
    readonly environment: Environment,
  ) {
    this.attrs = op.attrs as A;
  }

  /** Zeros or empty strings, which the kernel may fill through `view`. */
  allocate<D extends DType>(dtype: D, shape: Shape): Tensor<D> {
    return Tensor.allocate(dtype, [...shape]);
  }

  /** The elements, without a copy. Write only to what the kernel allocated. */
  view<D extends DType>(tensor: Tensor<D>): Elements<D> {
    return tensor.elements;
  }

  /** An attr that must be a fully known shape. */
  shapeAttr(name: string, { rank }: { rank?: number } = {}): Shape {
    const def = this.op.def.attrs.find((attr) => attr.name === name);
    if (!def) throw notFound(`there is no attr '${name}'`);
    if (def.type !== 'shape') throw invalidArgument(`attr '${name}' is of type ${def.type}, not shape`);
    const shape = this.op.attrs[name] as PartialShape;
    if (!isFullyDefined(shape)) throw invalidArgument(`attr '${name}' is not fully known: ${formatShape(shape)}`);
    return [...withRank(shape, rank ?? shape.length, `attr '${name}'`)];
  }

  /** The input of this name, which must not be a list. */
  input(name: string): Tensor {
    const arg = this.op.def.inputs.find((input) => input.name === name);
    if (!arg) throw invalidArgument(`there is no input '${name}'`);
    if (arg.numberAttr ?? arg.typeListAttr) throw invalidArgument(`input '${name}' is a list`);
    return dereferenced(this.values[this.op.inputs.findIndex((port) => port.arg === arg)]);
  }

  isRef(index: number): boolean {
    return this.#value(index) instanceof VariableCell && this.op.inputs[index].arg.isRef === true;
  }

  /**
   * Locks each distinct variable once, in one global order. References alone are locked only if `exclusive`.
   * `sparse` puts resource variables in copy-on-read mode.
   */
  lockVariables(indices: readonly number[], { exclusive = false, sparse = false } = {}): VariableLock {
    const cells = indices.map((index) => this.cell(index, undefined, internal));
    const resources = cells.filter((_, i) => !this.isRef(indices[i]));
    const lock = new VariableLock(exclusive || resources.length ? cells : [], exclusive);
    (this.locks ??= []).push(lock);
    if (sparse) for (const cell of resources) cell.copyOnRead = true;
    return lock;
  }

  /**
   * The value of a resource or reference variable, to change in place. No earlier read sees the change. `sparse` puts
   * a resource variable in copy-on-read mode, and `variant` says that sparse access expects that dtype.
   */
  variable<D extends DType = DType>(index: number, { sparse = false, variant = false } = {}): VariableView<D> {
    const cell = this.cell(index);
    if (sparse && variant && cell.dtype !== 'variant') {
      throw invalidArgument(`variable '${cell.name}' is ${cell.dtype}, not variant`);
    }
    if (sparse && !this.isRef(index)) cell.copyOnRead = true;
    const view = new VariableView(cell.writable() as Tensor<D>);
    (this.#views ??= []).push(view);
    return view;
  }

  /** Sets a resource variable, and creates it on first use. */
  assignVariable(index: number, value: Tensor, { validateShape = false } = {}): void {
    const handle = this.handle(index);
    handle.checkKind('variable');
    const cell = (handle.resource ??= new VariableCell(handle.name, value.dtype)) as VariableCell;
    if (validateShape) checkAssignedShape(cell, value);
    cell.assign(this.detached(value));
  }

  /** Has `update` change a variable in place, given a value of the same dtype and shape. */
  updateVariable<D extends DType>(
    index: number,
    value: Tensor<D>,
    update: (target: VariableView<D>, value: Tensor<D>) => void,
  ): void {
    const cell = this.cell(index, value.dtype);
    const { shape } = cell.peek();
    if (!sameShape(shape, value.shape)) {
      throw invalidArgument(
        `variable '${cell.name}' has shape ${formatShape(shape)}, but the update has shape ${formatShape(value.shape)}`,
      );
    }
    update(this.variable<D>(index), value);
  }

  /** Sets a reference variable, and gives the reference for the kernel to return. */
  assignRef(
    index: number,
    value: Tensor,
    { validateShape = true, useLocking = true }: { validateShape?: boolean; useLocking?: boolean } = {},
  ): Reference[] {
    const cell = this.#reference(index);
    if (value.storage instanceof NoValue) throw internal(`the source, '${value.storage.name}', is not initialized`);
    if (value.dtype !== cell.dtype) {
      throw invalidArgument(`variable '${cell.name}' is ${cell.dtype}, but the value is ${value.dtype}`);
    }
    if (validateShape) checkAssignedShape(cell, value);
    const lock = useLocking && !this.locks ? new VariableLock([cell], true) : undefined;
    cell.assign(this.detached(value));
    lock?.close();
    return [cell];
  }

  /** Gives a reference for the kernel to return, and nothing for a resource. */
  forwardRef(index: number): Reference[] {
    return this.#value(index).dtype === 'resource' && !this.isRef(index) ? [] : [this.#reference(index)];
  }

  /** Gives a reference to zeros that live until the run ends. Each iteration of a loop has its own names. */
  temporaryVariable(name: string, { dtype, shape }: { dtype: DType; shape: Shape }): Reference[] {
    const handle = this.#temporary(name);
    if (handle.resource) throw new StatusError('ALREADY_EXISTS', `temporary variable '${name}' already exists`);
    const cell = new VariableCell(name, dtype);
    cell.assign(this.allocate(dtype, shape));
    handle.resource = cell;
    return [cell];
  }

  /** Frees the name of a temporary variable, and gives the value of the reference for the kernel to return. */
  destroyTemporaryVariable(name: string, index: number): Tensor[] {
    const cell = this.#reference(index);
    const handle = this.#temporary(name);
    if (!handle.resource) throw notFound(`there is no temporary variable '${name}'`);
    handle.resource = undefined;
    return [cell.read()];
  }

  /** Gives the sum of all inputs, which are scalar variants. `add` is called for the tensors inside them. */
  addVariants(add: AddTensors): Tensor[] {
    return [addVariants(this.values.map(dereferenced), add)];
  }

  /** Gives zeros like the first input, a scalar variant. `zerosLike` is called for the tensors inside it. */
  zerosLikeVariant(zerosLike: ZerosLikeTensor): Tensor[] {
    return [zerosLikeVariant(dereferenced(this.#value(0)), zerosLike)];
  }

  /**
   * `tensor`, or a copy if its buffer is one that a variable may yet change in place.
   * @internal
   */
  detached(tensor: Tensor): Tensor {
    const isLent = (value: Value, i: number): boolean =>
      value instanceof VariableCell && this.isRef(i) && value.isInitialized && value.peek().storage === tensor.storage;
    const isViewed = tensor instanceof VariableView || this.#views?.some((view) => view.storage === tensor.storage);
    return isViewed || this.values.some(isLent) ? copyOf(tensor) : tensor;
  }

  /** @internal */
  handle(index: number): ResourceHandle {
    return handleOf(dereferenced(this.#value(index)), this.environment.resources);
  }

  /**
   * The variable behind a reference or a handle. Ops differ in the code that they give for a missing one.
   * @internal
   */
  cell(index: number, dtype?: DType, missing?: (message: string) => StatusError): VariableCell {
    const cell = this.isRef(index)
      ? (this.values[index] as VariableCell)
      : this.handle(index).require<VariableCell>('variable', missing);
    if (dtype && dtype !== cell.dtype) throw invalidArgument(`variable '${cell.name}' is ${cell.dtype}, not ${dtype}`);
    return cell;
  }

  /**
   * What this node keeps between its runs, such as a random stream.
   * @internal
   */
  state<T>(create: () => T): T {
    return (this.op.state.value ??= create()) as T;
  }

  #value(index: number): Value {
    const value = Number.isInteger(index) ? this.values[index] : undefined;
    if (!value) throw outOfRange(`there is no input ${index}: the op has ${this.values.length}`);
    return value;
  }

  #reference(index: number): VariableCell {
    if (!this.values[index] || !this.isRef(index)) throw invalidArgument(`input ${index} is not a reference`);
    return this.values[index] as VariableCell;
  }

  #temporary(name: string): ResourceHandle {
    const { resources, stepResources, frameKey } = this.environment;
    // Eager code has no store that ends with a run: there, each op is a run of its own.
    const store = stepResources === resources ? (this.#ownStep ??= new ResourceStore()) : stepResources;
    return store.handle('', JSON.stringify([name, frameKey]), 'temporary variable');
  }
}
