// Static shapes. A loaded graph pays only for those that somebody asks for.
import type { DType } from '../core/dtype.js';
import { metered } from '../core/meter.js';
import { isCompatible, mergeShapes, type PartialShape } from '../core/shape.js';
import { locate } from '../core/status.js';
import type { ShapeInput } from '../kernel/definition.js';
import { inferOutputs, type InferredShape } from '../kernel/shapes.js';
import { shapeFromProto } from '../proto/tensor-proto.js';
import { calleeOf, inlinedResults } from './call-shapes.js';
import { attempt, ConstantFolder } from './constants.js';
import { isNextIteration } from './control-flow.js';
import type { Operation, Output } from './operation.js';
import { postOrder } from './order.js';

const UNKNOWN: InferredShape = { shape: null, handleData: null };

/** Up to this GraphDef version, a placeholder's empty shape meant an unknown one. */
const LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21;

/** Functions may call themselves, so following the calls of one node has to end somewhere. */
const MAX_CALL_DEPTH = 16;
const MAX_CALLS_FOLLOWED = 1000;

/** The shapes that the graph's writer noted, which may say more than inference can. */
function notedShapes({ def }: Operation): PartialShape[] {
  const noted = def.attr._output_shapes?.value;
  return noted?.case === 'list' ? noted.value.shape.map(shapeFromProto) : [];
}

export class ShapeInference {
  readonly constants = new ConstantFolder();
  #callDepth = 0;
  #callsFollowed = 0;

  of({ operation, index }: Output): InferredShape {
    if (!operation.shapes) {
      const pendingSources = ({ inputs }: Operation): Operation[] =>
        inputs.map((input) => input.operation).filter(({ shapes, type }) => !shapes && !isNextIteration(type));
      // A fault in a loaded node is reported by the run that needs the node.
      metered('inferring shapes', () => {
        for (const pending of postOrder([operation], pendingSources)) attempt(() => this.infer(pending, 'ignore'));
      });
    }
    return operation.shapes![index] ?? UNKNOWN;
  }

  /** Throws where the inputs contradict each other. */
  infer(operation: Operation, onNotedConflict: 'throw' | 'ignore' = 'throw'): void {
    operation.shapes = [];
    const { op, inputs, type, producer } = operation;
    if (!op || inputs.length !== op.inputs.length || !(op.implementation || calleeOf(operation))) return;
    try {
      const shapeInputs = inputs.map((input, i) => this.#shapeInputOf(input, op.inputs[i].dtype));
      const shapes = this.#inferCall(operation) ?? inferOutputs(op, shapeInputs);
      if (type === 'Placeholder' && producer <= LAST_WITHOUT_SCALAR_PLACEHOLDERS && !shapes[0].shape?.length)
        shapes[0] = UNKNOWN;
      const noted = notedShapes(operation);
      operation.shapes = shapes.map(({ shape, handleData }, i) => {
        const other = noted[i] ?? null;
        if (onNotedConflict === 'ignore' && !isCompatible(shape, other)) return { shape, handleData };
        return { shape: mergeShapes(shape, other, `output ${i} and its _output_shapes attr`), handleData };
      });
    } catch (error) {
      throw locate(error, operation.description);
    }
  }

  /** Changes what is known of `output`. Its present consumers keep their shapes. */
  update(output: Output, change: Partial<InferredShape>): void {
    const known = this.of(output);
    for (const { operation } of output.consumers) this.of(operation.output(0));
    output.operation.shapes![output.index] = { ...known, ...change };
    this.constants.forget();
  }

  /** Undefined for what is not a call, and for a function that cannot be followed. */
  #inferCall(operation: Operation): InferredShape[] | undefined {
    const callee = calleeOf(operation);
    if (!this.#callDepth) this.#callsFollowed = 0;
    if (!callee || this.#callDepth >= MAX_CALL_DEPTH || ++this.#callsFollowed > MAX_CALLS_FOLLOWED) return undefined;
    this.#callDepth++;
    try {
      return attempt(() => inlinedResults(operation, callee))?.map((result) => this.of(result));
    } finally {
      this.#callDepth--;
    }
  }

  #shapeInputOf(input: Output, dtype: DType): ShapeInput {
    const { constants } = this;
    const { shape, handleData } = isNextIteration(input.operation.type) ? UNKNOWN : this.of(input);
    return {
      dtype,
      shape,
      handleData,
      get value() {
        return constants.valueOf(input);
      },
      get valueAsShape() {
        return constants.shapeIn(input);
      },
    };
  }
}
