import './factor.js';
import './solve.js';
