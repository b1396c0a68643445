import type { DType } from '../core/dtype.js';
import { sizeOf, type Shape } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { vector } from '../core/values.js';
import { bindOp } from '../eager/bind.js';
import { Layout } from '../eager/create.js';
import { executeOn } from '../eager/dispatch.js';
import type { Input } from '../eager/execute.js';
import { tensorOf } from '../eager/variable.js';
import { registerDevice } from '../runtime/devices/placement.js';
import { formatAxes, MeshDevice, type Axes, type Pieces } from './mesh-device.js';

class MeshLayout extends Layout {
  constructor(
    readonly device: MeshDevice,
    readonly axes: Axes,
  ) {
    super();
  }

  fill(shape: Shape, value: Tensor): Tensor {
    const { device, axes } = this;
    const inputs = [vector('int64', device.pieceShape(shape, axes)), value];
    const op = bindOp('Fill', inputs);
    return device.join(
      device.members.map((member) => executeOn(member, op, inputs)[0]),
      axes,
    );
  }

  apply(tensor: Tensor): Tensor {
    return this.device.relayout(this.device.checkOperand(tensor), this.axes);
  }
}

/** Devices arranged in a grid with named dimensions, over which tensors can be split. */
export class Mesh {
  readonly dimensions: Readonly<Record<string, number>>;
  /** Their full names, in row-major order over the dimensions. */
  readonly devices: readonly string[];
  readonly #device: MeshDevice;

  constructor(dimensions: Readonly<Record<string, number>>, devices: readonly string[]) {
    const sizes = new Map(
      typeof dimensions === 'object' && !Array.isArray(dimensions) ? Object.entries(dimensions ?? {}) : [],
    );
    if (!sizes.size) throw invalidArgument('a mesh needs named dimensions, as in { batch: 2 }');
    for (const [name, size] of sizes) {
      if (!Number.isInteger(size) || size < 1)
        throw invalidArgument(`dimension '${name}' cannot have size ${String(size)}`);
    }
    this.#device = new MeshDevice(sizes, devices);
    this.dimensions = Object.fromEntries(sizes);
    this.devices = this.#device.members.map((member) => member.name);
    const needed = sizeOf([...sizes.values()]);
    if (needed !== devices.length) throw invalidArgument(`the mesh needs ${needed} devices, but has ${devices.length}`);
    if (new Set(this.devices).size < needed) throw invalidArgument('a mesh cannot have one device twice');
    registerDevice(this.#device);
  }

  /** A layout that splits each axis of a tensor over the dimension named for it, or, for null, leaves it whole. */
  layout(axes: readonly (string | null)[]): Layout {
    if (!Array.isArray(axes)) throw invalidArgument('a layout is an array with a dimension or null for each axis');
    for (const [axis, name] of (axes as Axes).entries()) {
      if (name === null) continue;
      if (!this.#device.dimensions.has(name)) {
        throw invalidArgument(`the mesh has no dimension '${name}'; it has ${Object.keys(this.dimensions).join(', ')}`);
      }
      if (axes.indexOf(name) !== axis) throw invalidArgument(`layout ${formatAxes(axes)} uses '${name}' twice`);
    }
    return new MeshLayout(this.#device, Object.freeze([...(axes as Axes)]));
  }

  /** The same global value in `layout`. This also brings an ordinary tensor to the mesh. */
  relayout<D extends DType>(value: Input<D>, layout: Layout): Tensor<D> {
    if (!(layout instanceof MeshLayout) || layout.device !== this.#device) {
      throw invalidArgument('relayout takes a layout of this mesh');
    }
    return this.#device.relayout(tensorOf(value), layout.axes) as Tensor<D>;
  }

  layoutOf(tensor: Tensor): Layout {
    return this.layout(this.#piecesOf(tensor).axes);
  }

  /** The piece that each device holds. */
  unpack<D extends DType>(tensor: Tensor<D>): Tensor<D>[] {
    return [...this.#piecesOf(tensor).tensors] as Tensor<D>[];
  }

  #piecesOf(tensor: Tensor): Pieces {
    const pieces = tensor instanceof Tensor ? this.#device.piecesOf(tensor) : undefined;
    if (!pieces) throw invalidArgument('the tensor is not on this mesh');
    return pieces;
  }
}
