import './list-reads.js';
import './list-writes.js';
import './optionals.js';
import './reference-variables.js';
import './resource-variables.js';
import './stacks.js';
import './table-ops.js';
import './tensor-array-ops.js';
