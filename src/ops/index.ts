// Importing this registers every op.
import './array/index.js';
import './control/index.js';
import './image/index.js';
import './io/index.js';
import './linalg/index.js';
import './math/index.js';
import './nn/index.js';
import './parsing/index.js';
import './ragged/index.js';
import './random/index.js';
import './signal/index.js';
import './sparse/index.js';
import './state/index.js';
import './text/index.js';
