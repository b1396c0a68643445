import './factor-gradients.js';
import './factor.js';
import './solve-gradients.js';
import './solve.js';
