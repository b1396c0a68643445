// Writes down the arithmetic of a stencil.
import type { LaneOp } from '../../codegen/kernels/lane-ops.js';
import type { Circuit } from './primitive.js';

/** An argument, a constant or what a step gives. Their numbers in the circuit are known only at the end. */
export type Value = { readonly element: number } | { readonly constant: number } | { readonly step: number };

export class CircuitWriter {
  readonly #steps: { op: LaneOp; args: Value[] }[] = [];
  readonly #constants: number[] = [];

  apply(op: LaneOp, ...args: Value[]): Value {
    return { step: this.#steps.push({ op, args }) - 1 };
  }

  int(value: number): Value {
    if (!this.#constants.includes(value)) this.#constants.push(value);
    return { constant: this.#constants.indexOf(value) };
  }

  float(value: number): Value {
    return this.int(new Int32Array(Float32Array.of(value).buffer)[0]);
  }

  finish(elements: number, results: readonly Value[]): Circuit {
    const constants = this.#constants;
    const numberOf = (value: Value): number =>
      'element' in value
        ? value.element
        : elements + ('constant' in value ? value.constant : constants.length + value.step);
    const steps = this.#steps.map(({ op, args }) => ({ op, args: args.map(numberOf) }));
    return { constants, steps, results: results.map(numberOf) };
  }
}
