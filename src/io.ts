export { fromDLPack, toDLPack, type DLPackExport, type DLPackTensor } from './formats/dlpack/exchange.js';
export type { DLDataType } from './formats/dlpack/managed-tensor.js';
export { readNpz, writeNpz } from './formats/npz-file.js';
