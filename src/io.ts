/// <reference lib="esnext.disposable" preserve="true" />

export { fromDLPack, toDLPack, type DLPackExport, type DLPackTensor } from './formats/dlpack/exchange.js';
export type { DLDataType } from './formats/dlpack/managed-tensor.js';
export { readNpz, writeNpz } from './formats/npz-file.js';
export type { FeatureType } from './formats/example.js';
export { decodeExample, encodeExample, type FeatureList, type FeatureTypes } from './formats/example-object.js';
export { readRecords, writeRecords } from './formats/record-file.js';
