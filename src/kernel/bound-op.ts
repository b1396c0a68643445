import type { DType } from '../core/dtype.js';
import { internal, notFound, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { Attrs, OpDef } from '../proto/op-def.js';
import { KernelContext, type Environment } from './context.js';
import type { OpImplementation, Value } from './definition.js';
import { findImplementation, findOpDef } from './registry.js';
import { checkAttrNames, checkInputTypes, completeAttrs, portsOf, type Port } from './signature.js';

/** One use of an op, with its attrs complete and checked: a node of a graph, or an eager call. */
export class BoundOp {
  readonly type: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Undefined for an op that Millrace lacks. */
  readonly implementation: OpImplementation | undefined;
  /** See `KernelContext.state`. */
  readonly state: { value?: unknown } = {};

  constructor(
    readonly def: OpDef,
    readonly attrs: Attrs,
    /** The node's own name, which names the resources that it creates. */
    readonly nodeName: string = def.name,
    /** A use of the same op with the same ports. */
    alike?: Pick<BoundOp, 'inputs' | 'outputs' | 'implementation'>,
  ) {
    this.type = def.name;
    this.inputs = alike?.inputs ?? portsOf(def.inputs, attrs);
    this.outputs = alike?.outputs ?? portsOf(def.outputs, attrs);
    this.implementation = alike?.implementation ?? findImplementation(def.name);
  }

  /** Binds an op as a caller wrote it, inferring the attrs that the inputs imply. */
  static of(
    type: string,
    inputTypes: readonly DType[],
    attrs: Readonly<Record<string, unknown>> = {},
    nodeName?: string,
  ): BoundOp {
    const def = findOpDef(type);
    if (!def) throw notFound(`there is no op named '${type}'`);
    checkAttrNames(def, attrs);
    const op = new BoundOp(def, completeAttrs(def, attrs, inputTypes), nodeName);
    checkInputTypes(op.inputs, inputTypes);
    return op;
  }

  /** The same op for another node, with state of its own. */
  copy(nodeName = this.nodeName): BoundOp {
    return new BoundOp(this.def, this.attrs, nodeName, this);
  }

  get outputTypes(): DType[] {
    return this.outputs.map((port) => port.dtype);
  }

  /** The tensors that a kernel sees. A reference is read now, unless the op takes the variable itself. */
  tensorsOf(values: readonly Value[]): Tensor[] {
    return values.map((value, i) => {
      if (value instanceof Tensor) return value;
      const isUnset = !value.isInitialized && this.implementation?.takesUnsetVariables;
      return isUnset || this.inputs[i].arg.isRef ? value.peekLazily() : value.read();
    });
  }

  /** Runs the plain kernel. */
  compute(values: readonly Value[], environment: Environment): readonly Value[] {
    const kernel = this.implementation?.kernel;
    if (!kernel)
      throw unimplemented(`op ${this.type} ${this.implementation ? 'runs only in a graph' : 'is not implemented'}`);
    const results = kernel(new KernelContext(this, values, environment), this.tensorsOf(values));
    this.checkResults(results);
    return results;
  }

  checkResults(results: readonly Value[]): void {
    const { outputs } = this;
    let matches = results?.length === outputs.length;
    for (let i = 0; matches && i < outputs.length; i++) matches = results[i]?.dtype === outputs[i].dtype;
    if (matches) return;
    const given = Array.isArray(results) ? `[${results.map((value: Value) => value?.dtype).join(', ')}]` : 'no array';
    throw internal(`the outputs must be [${this.outputTypes.join(', ')}], but the kernel gave ${given}`);
  }
}
