import './checkpoints.js';
import './files.js';
