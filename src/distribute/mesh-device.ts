// Tensors in pieces over a grid of devices, and the ops on them.
import type { Elements } from '../core/dtype.js';
import { copyBox, denseLayout, extractBox } from '../core/movement.js';
import { formatShape, formatSpec, stridesOf, type Shape } from '../core/shape.js';
import { invalidArgument, StatusError, unimplemented } from '../core/status.js';
import { DeviceStorage } from '../core/storage.js';
import { Tensor } from '../core/tensor.js';
import { executeOn } from '../eager/dispatch.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import { axisMapOf, type AxisMap } from './axis-rules.js';
import { CompositeDevice } from './composite.js';

/** For each axis of a tensor, the dimension of the mesh that splits it, or null. */
export type Axes = readonly (string | null)[];

/** TensorFlow takes an ordinary integer tensor with fewer elements than this for a shape or a list of axes. */
const SMALL_SIZE = 20;

export const formatAxes = (axes: Axes): string => JSON.stringify(axes);

export class Pieces extends DeviceStorage<MeshDevice> {
  constructor(
    device: MeshDevice,
    readonly axes: Axes,
    readonly tensors: readonly Tensor[],
  ) {
    super(device);
  }

  get isSplit(): boolean {
    return this.axes.some((dimension) => this.device.countAlong(dimension) > 1);
  }

  read(): Elements {
    return this.#replica().elements;
  }

  override async download(): Promise<Elements> {
    return (await this.#replica().toHost()).elements;
  }

  override summarize(): string {
    return this.device.summarize(this.tensors);
  }

  #replica(): Tensor {
    if (!this.isSplit) return this.tensors[0];
    throw unimplemented(`a tensor in layout ${formatAxes(this.axes)} is in pieces: use the mesh's unpack or relayout`);
  }
}

export class MeshDevice extends CompositeDevice {
  /** The devices are in row-major order over `dimensions`. */
  constructor(
    readonly dimensions: ReadonlyMap<string, number>,
    devices: readonly string[],
  ) {
    super(devices);
  }

  countAlong(dimension: string | null): number {
    return dimension === null ? 1 : this.dimensions.get(dimension)!;
  }

  /** TensorFlow finds these faults while it compiles, and so calls them `UNKNOWN`. */
  pieceShape(shape: Shape, axes: Axes): Shape {
    const refuse = (reason: string): never => {
      throw new StatusError(
        'UNKNOWN',
        `layout ${formatAxes(axes)} does not fit shape ${formatShape(shape)}: ${reason}`,
      );
    };
    if (axes.length !== shape.length) refuse('their ranks differ');
    return shape.map((size, axis) => {
      const count = this.countAlong(axes[axis]);
      return size % count ? refuse(`${size} cannot be split evenly in ${count}`) : size / count;
    });
  }

  /** One tensor from a piece for each member, all of one dtype and shape. */
  join(pieces: readonly Tensor[], axes: Axes): Tensor {
    const shape = pieces[0].shape.map((size, axis) => size * this.countAlong(axes[axis]));
    return Tensor.composite(pieces[0].dtype, shape, new Pieces(this, axes, this.spread(pieces)));
  }

  replicate(tensor: Tensor): Tensor {
    const axes = tensor.shape.map(() => null);
    return Tensor.composite(
      tensor.dtype,
      tensor.shape,
      new Pieces(
        this,
        axes,
        this.members.map((member) => member.claim(tensor)),
      ),
    );
  }

  copy(tensor: Tensor): Tensor {
    return this.relayout(
      tensor,
      tensor.shape.map(() => null),
    );
  }

  piecesOf({ storage }: Tensor): Pieces | undefined {
    return storage instanceof Pieces && storage.device === this ? storage : undefined;
  }

  /** Refuses an ordinary tensor that is large enough for its layout to matter. */
  checkOperand(tensor: Tensor): Tensor {
    const { dtype, storage } = tensor;
    if (this.piecesOf(tensor)) return tensor;
    if (storage instanceof Pieces) throw invalidArgument('the operands are on different meshes');
    const isSmallIndex = (dtype === 'int32' || dtype === 'int64') && tensor.size < SMALL_SIZE;
    if (isInHostMemory(tensor) && (!tensor.shape.length || dtype === 'string' || isSmallIndex)) return tensor;
    throw unimplemented(`an ordinary ${formatSpec(tensor)} tensor has no layout: give it one with the mesh's relayout`);
  }

  /** Any tensor, in the layout `axes`. */
  relayout(tensor: Tensor, axes: Axes): Tensor {
    const shape = this.pieceShape(tensor.shape, axes);
    if (this.piecesOf(tensor)?.axes.every((dimension, axis) => dimension === axes[axis])) return tensor;
    const whole = gather(tensor);
    const isSplit = axes.some((dimension) => dimension !== null);
    const pieceOf = (member: number): Tensor => extractBox(whole, shape, this.boxOf(member, whole.shape, axes));
    return this.join(
      this.members.map((_, member) => (isSplit ? pieceOf(member) : whole)),
      axes,
    );
  }

  /** Where a member's piece lies in the whole. */
  boxOf(member: number, shape: Shape, axes: Axes): { offset: number; strides: number[] } {
    const names = [...this.dimensions.keys()];
    const meshStrides = stridesOf([...this.dimensions.values()]);
    const strides = stridesOf(shape);
    const offsets = axes.map((dimension, axis) => {
      if (dimension === null) return 0;
      const count = this.countAlong(dimension);
      const position = Math.floor(member / meshStrides[names.indexOf(dimension)]) % count;
      return position * (shape[axis] / count) * strides[axis];
    });
    return { offset: offsets.reduce((a, b) => a + b, 0), strides };
  }

  override compute(op: BoundOp, inputs: readonly Tensor[]): readonly Tensor[] {
    if ([...op.inputs, ...op.outputs].some((port) => port.dtype === 'resource')) {
      throw unimplemented('a mesh cannot hold variables or other resources');
    }
    const shapes = inputs.map((input) => this.checkOperand(input).shape);
    const axisMap = axisMapOf(op, shapes, (index) => gather(inputs[index]));
    if (axisMap) return [this.#computePieces(op, inputs, axisMap)];
    return executeOn(this.members[0], op, inputs.map(gather)).map((output) => this.copy(output));
  }

  /** Each axis of the output is split as the first input that reaches it is. */
  #computePieces(op: BoundOp, inputs: readonly Tensor[], axisMap: AxisMap): Tensor {
    const splits = new Map<number | undefined, string>();
    inputs.forEach((input, i) => {
      this.piecesOf(input)?.axes.forEach((dimension, axis) => {
        const target = axisMap[i][axis];
        if (dimension === null || target === undefined || splits.has(target)) return;
        if (![...splits.values()].includes(dimension)) splits.set(target, dimension);
      });
    });
    const operands = inputs.map((input, i) => {
      const axes = input.shape.map((size, axis) => (size === 1 ? null : (splits.get(axisMap[i][axis]) ?? null)));
      return this.piecesOf(this.relayout(input, axes))!.tensors;
    });
    const pieces = this.members.map(
      (member, i) =>
        executeOn(
          member,
          op,
          operands.map((tensors) => tensors[i]),
        )[0],
    );
    return this.join(
      pieces,
      pieces[0].shape.map((_, axis) => splits.get(axis) ?? null),
    );
  }
}

/** The global value of a tensor that may be on a mesh. */
function gather(tensor: Tensor): Tensor {
  const { storage, shape } = tensor;
  if (!(storage instanceof Pieces)) return tensor;
  if (!storage.isSplit) return storage.tensors[0];
  const whole = Tensor.allocate(tensor.dtype, shape);
  storage.tensors.forEach((piece, member) => {
    copyBox(piece.shape, whole, storage.device.boxOf(member, shape, storage.axes), piece, denseLayout(piece.shape));
  });
  return whole;
}
