// Static shapes. A loaded graph pays only for those that somebody asks for.
import { isCompatible, mergeShapes, type PartialShape } from '../core/shape.js';
import { locate, StatusError } from '../core/status.js';
import type { ShapeInput } from '../kernel/definition.js';
import { inferOutputs, type InferredShape } from '../kernel/shapes.js';
import { shapeFromProto } from '../proto/tensor-proto.js';
import { ConstantFolder } from './constants.js';
import { isNextIteration } from './control-flow.js';
import type { Operation, Output } from './operation.js';
import { postOrder } from './order.js';

const UNKNOWN: InferredShape = { shape: null, handleData: null };

/** Up to this GraphDef version, a placeholder's empty shape meant an unknown one. */
const LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21;

/** The shapes that the graph's writer noted, which may say more than inference can. */
function notedShapes({ def }: Operation): PartialShape[] {
  const noted = def.attr._output_shapes?.value;
  return noted?.case === 'list' ? noted.value.shape.map(shapeFromProto) : [];
}

export class ShapeInference {
  readonly constants = new ConstantFolder();

  of({ operation, index }: Output): InferredShape {
    if (!operation.shapes) {
      const pendingSources = ({ inputs }: Operation): Operation[] =>
        inputs.map((input) => input.operation).filter(({ shapes, type }) => !shapes && !isNextIteration(type));
      for (const pending of postOrder([operation], pendingSources)) this.#inferLeniently(pending);
    }
    return operation.shapes![index] ?? UNKNOWN;
  }

  /** Throws where the inputs contradict each other. */
  infer(operation: Operation, onNotedConflict: 'throw' | 'ignore' = 'throw'): void {
    const { op, inputs, type, producer } = operation;
    operation.shapes = [];
    if (!op?.implementation) return;
    try {
      const shapes = inferOutputs(
        op,
        inputs.map((input) => this.#shapeInputOf(input)),
      );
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

  /** A fault in a loaded node is reported by the run that needs the node. */
  #inferLeniently(operation: Operation): void {
    try {
      this.infer(operation, 'ignore');
    } catch (error) {
      if (!(error instanceof StatusError)) throw error;
    }
  }

  #shapeInputOf(input: Output): ShapeInput {
    const { constants } = this;
    const { shape, handleData } = isNextIteration(input.operation.type) ? UNKNOWN : this.of(input);
    return {
      dtype: input.dtype,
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
