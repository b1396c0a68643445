// The lowerings of ops that few models have. A browser's bundle has no room for them.
import './buckets.js';
import './cepstra.js';
import './colors.js';
import './complex-arithmetic.js';
import './crops.js';
import './diagonals.js';
import './integer-products.js';
import './integers.js';
import './known-segments.js';
import './morphology.js';
import './rare-arithmetic.js';
import './recurrent-cells.js';
import './sparse-products.js';
import './special-functions.js';
import './symmetric-quantization.js';
import './tensor-scatters.js';
import './warps.js';
