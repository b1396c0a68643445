export { activation } from './activations.js';
export { attention, positionEmbedding } from './attention.js';
export { dense, dropout, embedding, flatten, reshape } from './basic.js';
export { averagePool2D, conv2D, globalAveragePool, maxPool2D } from './images.js';
export { batchNorm, layerNorm } from './normalization.js';
export { residual, sequential } from './sequential.js';
