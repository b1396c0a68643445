export { activation } from './activations.js';
export { attention, positionEmbedding, type AttentionOptions } from './attention.js';
export { dense, dropout, embedding, flatten, reshape, type DenseOptions } from './basic.js';
export { averagePool2D, conv2D, globalAveragePool, maxPool2D, type WindowOptions } from './images.js';
export { batchNorm, layerNorm, type BatchNormOptions, type LayerNormOptions } from './normalization.js';
export { residual, sequential, type SequentialOptions } from './sequential.js';
