// Importing this registers every lowering.
import './convolutions.js';
import './elementwise.js';
import './movement.js';
import './pools.js';
import './products.js';
import './reductions.js';
import './state.js';
