// What the page asks of a worker, and what it hears back. Each job has a worker of its own, since a back end is chosen
// once for a thread, and so that a slow model can be dropped at any moment.
import type { DownloadProgress, TensorSpec } from 'millrace';

export type Source = string | File[];
export type Port = readonly [name: string, spec: TensorSpec];

export interface SignatureFacts {
  readonly name: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

export interface ModelFacts {
  readonly signatures: readonly SignatureFacts[];
  readonly variables: number;
  readonly parameters: number;
}

export interface GraphNode {
  readonly type: string;
  readonly name: string;
  readonly role: 'input' | 'output' | 'weighted' | 'plain';
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Drawing {
  readonly width: number;
  readonly height: number;
  readonly nodes: readonly (GraphNode & Point)[];
  readonly edges: readonly (readonly Point[])[];
  /** How many nodes there are, drawn or not. */
  readonly total: number;
}

export const NODE_SIZE = { width: 168, height: 36 };

export type InputValue =
  | { readonly text: string }
  | { readonly pixels: Float32Array; readonly shape: number[] }
  | { readonly encoded: Uint8Array };

export interface Backend {
  readonly label: string;
  readonly backend: 'plain' | 'wasm';
  readonly threads?: number;
  readonly onGpu?: boolean;
}

export interface OutputFacts {
  readonly port: Port;
  readonly text: string;
  /** Empty unless the elements are real numbers. */
  readonly numbers: Float64Array;
}

export interface Timing {
  readonly outputs: readonly OutputFacts[];
  readonly firstMs: number;
  readonly medianMs: number;
}

interface Call {
  readonly signature: string;
  readonly inputs: readonly (readonly [string, InputValue])[];
  readonly on: Backend;
}

export interface Jobs {
  describe: { given: null; result: ModelFacts };
  draw: { given: string; result: Drawing };
  time: { given: Call; result: Timing };
}

export type Job = { [K in keyof Jobs]: { kind: K; source: Source; given: Jobs[K]['given'] } }[keyof Jobs];
export type Reply = { progress: DownloadProgress } | { result: unknown } | { error: string };
