import './activations.js';
import './average-pool.js';
import './batch-norm.js';
import './bias.js';
import './convolution.js';
import './max-pool.js';
import './softmax.js';
