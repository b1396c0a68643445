// Importing this registers every lowering.
import './convolutions.js';
import './elementwise.js';
import './gathers.js';
import './lists.js';
import './movement.js';
import './neighbourhoods.js';
import './pools.js';
import './products.js';
import './random.js';
import './reductions.js';
import './resizing.js';
import './scans.js';
import './segments.js';
import './state.js';
