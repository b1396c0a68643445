import './calls.js';
import './checks.js';
import './dataflow.js';
import './placeholders.js';
