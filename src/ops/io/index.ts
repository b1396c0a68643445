import './checkpoints.js';
import './files.js';
import './print.js';
import './summaries.js';
